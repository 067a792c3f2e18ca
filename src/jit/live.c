#include "jit/live.h"

#include "base/clock.h"
#include "base/compare.h"
#include "jit/live_kernel.h"
#include "jit/watch.h"
#include "process/memory.h"
#include "process/status.h"
#include "symbols/demangle.h"

#include <inttypes.h>
#include <sys/mman.h>

/* Reading the mappings is the dearest part of a quick refresh, and they seldom change. */
#define MAPPINGS_INTERVAL (100 * MILLISECOND)

struct live_code {
	pid_t pid;
	struct notices *notices;
	/* One of these two is set. */
	struct process_view *view; /* belongs to the watch */
	struct jit_watch *watch;
	struct live_kernel *kernel;
	struct timeline *timeline;
	struct natives *natives;
	GArray *mappings;
	uint64_t mappings_read;
	struct intmap shown; /* start -> end of the mappings that the watch has seen */
};

static bool read_mappings(struct live_code *live, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(GArray) mappings = process_mappings(live->pid, &cause);

	if (error_is(cause, ERROR_DENIED))
		return fail(error, ERROR_DENIED, "may not look into process %d: %s", live->pid,
			    process_read_cure());
	if (!process_is_running(live->pid))
		return fail(error, ERROR_MISSING, "process %d has exited", live->pid);
	if (!mappings)
		return fail(error, ERROR_FAILED, "%s", cause->message);
	g_clear_pointer(&live->mappings, g_array_unref);
	live->mappings = g_steal_pointer(&mappings);
	live->mappings_read = clock_now();
	return true;
}

struct live_code *live_code_open(pid_t pid, const struct live_options *options, GError **error)
{
	struct process_status status;

	if (!process_status_read(pid, &status, error))
		return NULL;

	scoped(live_code) live = g_new0(struct live_code, 1);

	live->pid = status.pid;
	live->timeline = timeline_create(live->pid, options->next_id);

	struct process_view *view =
		read_mappings(live, error) ? process_view_create(live->pid, error) : NULL;

	if (!view)
		return NULL;
	live->view = view;
	live->watch = jit_watch_create(view, NULL, 0, options->notices);
	jit_watch_give_file(live->watch, options->given_file);
	return g_steal_pointer(&live);
}

struct live_code *live_code_open_kernel(const struct live_options *options)
{
	struct live_code *live = g_new0(struct live_code, 1);
	struct process_mapping all = { .end = UINT64_MAX, .protection = PROT_EXEC, .path = "" };

	live->pid = KERNEL_PID;
	live->notices = options->notices;
	live->timeline = timeline_create(live->pid, options->next_id);
	live->kernel = live_kernel_create(live->timeline);
	live->mappings = g_array_new(FALSE, FALSE, sizeof(all));
	g_array_append_val(live->mappings, all);
	return live;
}

void live_code_destroy(struct live_code *live)
{
	g_clear_pointer(&live->kernel, live_kernel_destroy);
	g_clear_pointer(&live->natives, natives_destroy);
	g_clear_pointer(&live->watch, jit_watch_destroy);
	g_clear_pointer(&live->mappings, g_array_unref);
	timeline_unref(live->timeline);
	intmap_deinit(&live->shown);
	g_free(live);
}

pid_t live_code_pid(const struct live_code *live)
{
	return live->pid;
}

const char *live_code_runtime(const struct live_code *live)
{
	return live->watch ? jit_watch_runtime(live->watch) : NULL;
}

static void show_mappings(struct live_code *live)
{
	for (guint i = 0; i < live->mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(live->mappings, struct process_mapping, i);

		if (!(mapping->protection & PROT_EXEC) ||
		    intmap_get(&live->shown, mapping->start) == mapping->end)
			continue;
		intmap_claim(&live->shown, mapping->start)->value = mapping->end;
		jit_watch_mapped(live->watch, mapping);
	}
}

bool live_code_refresh(struct live_code *live, enum live_refresh depth, GError **error)
{
	if (live->kernel)
		return live_kernel_refresh(live->kernel, error);

	struct sighting_sink sink = timeline_sink(live->timeline);
	bool recent = depth == LIVE_QUICK && clock_now() - live->mappings_read < MAPPINGS_INTERVAL;
	bool running = recent || read_mappings(live, error);

	if (!recent)
		process_view_update(live->view);
	show_mappings(live);
	jit_watch_poll(live->watch, &(struct jit_poll){
					    .sink = &sink,
					    .complete = depth != LIVE_QUICK || !running,
					    .last = depth == LIVE_LAST || !running,
				    });
	if (running && depth != LIVE_QUICK && !process_is_running(live->pid))
		return fail(error, ERROR_MISSING, "process %d has exited", live->pid);
	return running;
}

static int compare_addresses(const void *a, const void *b)
{
	const struct code_body *const *first = a, *const *second = b;

	return compare_u64((*first)->address, (*second)->address);
}

GPtrArray *live_code_bodies(struct live_code *live)
{
	g_autoptr(GPtrArray) all = timeline_bodies(live->timeline);
	GPtrArray *present = g_ptr_array_new();

	for (guint i = 0; i < all->len; i++) {
		if (((const struct code_body *)all->pdata[i])->end_time == TIME_NEVER)
			g_ptr_array_add(present, all->pdata[i]);
	}
	g_ptr_array_sort(present, compare_addresses);
	return present;
}

void live_code_read_lines(struct live_code *live)
{
	g_autoptr(GPtrArray) bodies = live_code_bodies(live);
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct sighting_sink sink = timeline_sink(live->timeline);

	for (guint i = 0; i < bodies->len; i++) {
		const struct code_body *body = bodies->pdata[i];

		if (body->origin == ORIGIN_HOTSPOT)
			g_array_append_val(addresses, body->address);
	}
	if (addresses->len)
		jit_watch_poll(live->watch,
			       &(struct jit_poll){ &sink, (const uint64_t *)addresses->data,
						   addresses->len });
}

const struct code_body *live_code_find(struct live_code *live, uint64_t address)
{
	return timeline_find(live->timeline, address, clock_now(), true, NULL);
}

struct timeline *live_code_timeline(struct live_code *live)
{
	return live->timeline;
}

struct natives *live_code_natives(struct live_code *live)
{
	if (!live->natives)
		live->natives =
			live->kernel ? natives_of_kernel(live->notices)
				     : natives_create(jit_watch_view(live->watch), live->mappings);
	return live->natives;
}

char *live_code_describe(struct live_code *live, uint64_t address)
{
	const struct code_body *body = live_code_find(live, address);
	struct native_function native = { 0 };

	if (!body && !natives_find(live_code_natives(live), address, &native))
		return NULL;

	g_autofree char *demangled = body ? NULL : demangle(native.name);
	const char *name = body ? body->symbol : demangled ? demangled : native.name;
	uint64_t offset = address - (body ? body->address : native.address);

	return offset ? g_strdup_printf("%s+0x%" PRIx64, name, offset) : g_strdup(name);
}

const struct process_mapping *live_code_mapping(const struct live_code *live, uint64_t address)
{
	for (guint i = 0; i < live->mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(live->mappings, struct process_mapping, i);

		if (address >= mapping->start && address < mapping->end)
			return mapping->protection & PROT_EXEC ? mapping : NULL;
	}
	return NULL;
}

uint8_t *live_code_read(const struct live_code *live, uint64_t address, size_t size, GError **error)
{
	g_autofree uint8_t *bytes = g_try_malloc(MAX(size, 1));

	if (!bytes) {
		error_set(error, ERROR_FAILED, "no memory for %zu bytes of code", size);
		return NULL;
	}

	bool ok = live->kernel ? live_kernel_read(live->kernel, address, bytes, size, error)
			       : process_read(live->pid, address, bytes, size, error);

	return ok ? g_steal_pointer(&bytes) : NULL;
}
