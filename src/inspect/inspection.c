#include "inspect/inspection.h"

#include "base/clock.h"
#include "base/compare.h"
#include "inspect/kernel_inspection.h"
#include "process/status.h"
#include "remote/memory.h"
#include "runtime/names.h"
#include "runtime/watch.h"
#include "symbols/demangle.h"

#include <inttypes.h>
#include <sys/mman.h>

/* Reading the mappings is the most expensive part of a quick refresh, and they seldom change. */
#define MAPPINGS_INTERVAL (100 * MILLISECOND)
#define MAPPINGS_TIME SECOND
/* A complete look is cut into turns, so that one large file does not starve the other runtimes. */
#define TURN_TIME (100 * MILLISECOND)

struct inspection {
	pid_t pid;
	struct notices *notices;
	/* One of these two is set. */
	struct process_handle *handle; /* belongs to the watch */
	struct jit_watch *watch;
	struct kernel_inspection *kernel;
	struct timeline *timeline;
	struct body_cache *bodies;
	struct native_functions *natives;
	GArray *mappings;
	uint64_t mappings_read;
	bool has_too_many_mappings; /* so they are not read again */
	struct intmap shown;	    /* start -> end of the mappings that the watch has seen */
};

static bool read_mappings(struct inspection *inspection, GError **error)
{
	if (inspection->has_too_many_mappings && process_is_running(inspection->pid))
		return true;

	g_autoptr(GError) cause = NULL;
	bool is_whole;
	g_autoptr(GArray) mappings =
		process_mappings_within(inspection->pid, MAPPINGS_TIME, &is_whole, &cause);

	if (error_is(cause, ERROR_DENIED))
		return fail(error, ERROR_DENIED, "may not look into process %d: %s",
			    inspection->pid, process_read_cure());
	if (!process_is_running(inspection->pid))
		return fail(error, ERROR_MISSING, "process %d has exited", inspection->pid);
	if (!mappings)
		return fail(error, ERROR_FAILED, "%s", cause->message);
	inspection->has_too_many_mappings = !is_whole;
	if (!is_whole)
		notice(inspection->notices,
		       "process %d has too many mappings to read, so code at higher addresses is left out",
		       inspection->pid);
	g_clear_pointer(&inspection->mappings, g_array_unref);
	inspection->mappings = g_steal_pointer(&mappings);
	inspection->mappings_read = clock_now();
	return true;
}

struct inspection *inspection_open(pid_t pid, const struct inspection_options *options,
				   GError **error)
{
	struct process_status status;

	if (!process_status_read(pid, &status, error))
		return NULL;

	scoped(inspection) inspection = g_new0(struct inspection, 1);

	inspection->pid = status.pid;
	inspection->notices = options->notices;
	inspection->timeline = timeline_create(inspection->pid, options->next_id);
	inspection->bodies = body_cache_create(code_name_parse);

	struct process_handle *handle = read_mappings(inspection, error)
						? process_handle_create(inspection->pid, error)
						: NULL;

	if (!handle)
		return NULL;
	inspection->handle = handle;
	inspection->watch = jit_watch_create(handle, NULL, 0, options->notices);
	jit_watch_give_file(inspection->watch, options->given_file);
	return g_steal_pointer(&inspection);
}

struct inspection *inspection_open_kernel(const struct inspection_options *options)
{
	struct inspection *inspection = g_new0(struct inspection, 1);
	struct process_mapping all = { .end = UINT64_MAX, .protection = PROT_EXEC, .path = "" };

	inspection->pid = KERNEL_PID;
	inspection->notices = options->notices;
	inspection->timeline = timeline_create(inspection->pid, options->next_id);
	inspection->bodies = body_cache_create(code_name_parse);
	inspection->kernel = kernel_inspection_create(inspection->timeline);
	inspection->mappings = g_array_new(FALSE, FALSE, sizeof(all));
	g_array_append_val(inspection->mappings, all);
	return inspection;
}

void inspection_destroy(struct inspection *inspection)
{
	g_clear_pointer(&inspection->kernel, kernel_inspection_destroy);
	g_clear_pointer(&inspection->natives, native_functions_destroy);
	g_clear_pointer(&inspection->watch, jit_watch_destroy);
	g_clear_pointer(&inspection->mappings, g_array_unref);
	body_cache_destroy(inspection->bodies);
	timeline_unref(inspection->timeline);
	intmap_deinit(&inspection->shown);
	g_free(inspection);
}

pid_t inspection_pid(const struct inspection *inspection)
{
	return inspection->pid;
}

const char *inspection_runtime(const struct inspection *inspection)
{
	return inspection->watch ? jit_watch_runtime(inspection->watch) : NULL;
}

static void show_mappings(struct inspection *inspection)
{
	for (guint i = 0; i < inspection->mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(inspection->mappings, struct process_mapping, i);

		if (!(mapping->protection & PROT_EXEC) ||
		    intmap_get(&inspection->shown, mapping->start) == mapping->end)
			continue;
		intmap_claim(&inspection->shown, mapping->start)->value = mapping->end;
		jit_watch_mapped(inspection->watch, mapping);
	}
}

static void look_completely(struct inspection *inspection, const struct jit_poll *poll)
{
	struct budget budget = budget_of_time(INSPECTION_BUDGET);

	while (!jit_watch_poll(inspection->watch, poll, TURN_TIME)) {
		if (budget_is_spent(&budget)) {
			jit_watch_give_up(inspection->watch);
			return;
		}
		g_usleep(ANSWER_PAUSE / MICROSECOND);
	}
}

bool inspection_refresh(struct inspection *inspection, enum refresh_depth depth, GError **error)
{
	if (inspection->kernel)
		return kernel_inspection_refresh(inspection->kernel, error);

	struct sighting_sink sink = timeline_sink(inspection->timeline);
	bool recent = depth == REFRESH_QUICK &&
		      clock_now() - inspection->mappings_read < MAPPINGS_INTERVAL;
	bool running = recent || read_mappings(inspection, error);

	if (!recent)
		process_handle_update(inspection->handle);
	show_mappings(inspection);
	if (depth == REFRESH_QUICK && running)
		jit_watch_poll(inspection->watch, &(struct jit_poll){ &sink }, ROUND_BUDGET);
	else
		look_completely(inspection,
				&(struct jit_poll){ &sink, .complete = true,
						    .last = depth == REFRESH_LAST || !running });
	if (running && depth != REFRESH_QUICK && !process_is_running(inspection->pid))
		return fail(error, ERROR_MISSING, "process %d has exited", inspection->pid);
	return running;
}

static int compare_addresses(const void *a, const void *b)
{
	const struct code_body *const *first = a, *const *second = b;

	return compare_u64((*first)->address, (*second)->address);
}

GPtrArray *inspection_bodies(struct inspection *inspection)
{
	g_autoptr(GPtrArray) all = body_cache_list(inspection->bodies, inspection->timeline);
	GPtrArray *present = g_ptr_array_new();

	for (guint i = 0; i < all->len; i++) {
		if (((const struct code_body *)all->pdata[i])->end_time == TIME_NEVER)
			g_ptr_array_add(present, all->pdata[i]);
	}
	g_ptr_array_sort(present, compare_addresses);
	return present;
}

void inspection_read_lines(struct inspection *inspection)
{
	g_autoptr(GPtrArray) bodies = inspection_bodies(inspection);
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct sighting_sink sink = timeline_sink(inspection->timeline);

	for (guint i = 0; i < bodies->len; i++) {
		const struct code_body *body = bodies->pdata[i];

		g_array_append_val(addresses, body->address);
	}
	if (inspection->watch &&
	    !jit_watch_describe(inspection->watch, &sink, (const uint64_t *)addresses->data,
				addresses->len, INSPECTION_BUDGET))
		notice(inspection->notices,
		       "time ran out before the lines of all methods in process %d were read",
		       inspection->pid);
}

const struct code_body *inspection_find(struct inspection *inspection, uint64_t address)
{
	return body_cache_find(inspection->bodies, inspection->timeline, address, clock_now(), true,
			       NULL);
}

struct timeline *inspection_timeline(struct inspection *inspection)
{
	return inspection->timeline;
}

struct native_functions *inspection_natives(struct inspection *inspection)
{
	if (!inspection->natives)
		inspection->natives =
			inspection->kernel
				? native_functions_of_kernel(inspection->notices)
				: native_functions_create(jit_watch_handle(inspection->watch),
							  inspection->mappings);
	return inspection->natives;
}

char *inspection_describe(struct inspection *inspection, uint64_t address)
{
	const struct code_body *body = inspection_find(inspection, address);
	struct native_function native = { 0 };

	if (!body && !native_functions_find(inspection_natives(inspection), address, &native))
		return NULL;

	g_autofree char *demangled = body ? NULL : demangle(native.name);
	const char *name = body ? body->symbol : demangled ? demangled : native.name;
	uint64_t offset = address - (body ? body->address : native.address);

	return offset ? g_strdup_printf("%s+0x%" PRIx64, name, offset) : g_strdup(name);
}

const struct process_mapping *inspection_mapping(const struct inspection *inspection,
						 uint64_t address)
{
	for (guint i = 0; i < inspection->mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(inspection->mappings, struct process_mapping, i);

		if (address >= mapping->start && address < mapping->end)
			return mapping->protection & PROT_EXEC ? mapping : NULL;
	}
	return NULL;
}

uint8_t *inspection_read(const struct inspection *inspection, uint64_t address, size_t size,
			 GError **error)
{
	g_autofree uint8_t *bytes = g_try_malloc(MAX(size, 1));

	if (!bytes) {
		error_set(error, ERROR_FAILED, "no memory for %zu bytes of code", size);
		return NULL;
	}

	bool ok = inspection->kernel
			  ? kernel_inspection_read(inspection->kernel, address, bytes, size, error)
			  : process_read(inspection->pid, address, bytes, size, error);

	return ok ? g_steal_pointer(&bytes) : NULL;
}
