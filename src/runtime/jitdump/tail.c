#include "runtime/jitdump/tail.h"

#include "base/clock.h"
#include "base/cycles.h"
#include "process/status.h"
#include "runtime/file_search.h"
#include "runtime/jitdump/jitdump.h"

enum {
	MOST_PER_POLL = 2 << 20
};

struct jit_capture {
	const struct jit_target *target;
	GHashTable *dumps;	    /* by path */
	struct file_search *search; /* until there is one */
	/* A moment on both clocks. The rate of the cycle counter is measured from here to now. */
	uint64_t first_cycles;
	uint64_t first_time;
	uint64_t clock_lead; /* of its time namespace over ours */
};

static uint64_t to_monotonic(void *context, uint64_t stamp, bool cycles)
{
	const struct jit_capture *tail = context;
	uint64_t now = clock_now();

	if (!cycles) {
		uint64_t wall_offset = clock_read(CLOCK_REALTIME) - now;

		/* Some writers use the wall clock, against the convention. */
		if (stamp > now + tail->clock_lead + SECOND && stamp > wall_offset)
			return MIN(stamp - wall_offset, now);
		return MIN(stamp - tail->clock_lead, now);
	}
	while (now - tail->first_time < MILLISECOND)
		now = clock_now();

	uint64_t count = cycles_now();

	if (count <= tail->first_cycles)
		return 0;

	double age = (double)(count - MIN(stamp, count)) * (double)(now - tail->first_time) /
		     (double)(count - tail->first_cycles);

	return age < (double)now ? now - (uint64_t)age : 0;
}

static void destroy_dump(void *dump)
{
	jitdump_destroy(dump);
}

static void add_dump(struct jit_capture *tail, const char *path)
{
	g_autoptr(GError) error = NULL;

	if (g_hash_table_contains(tail->dumps, path))
		return;
	g_clear_pointer(&tail->search, file_search_destroy);

	int fd = process_handle_open(tail->target->handle, path, &error);

	if (fd < 0)
		notice(tail->target->notices, "%s, so its names are not used", error->message);
	else
		g_hash_table_insert(
			tail->dumps, g_strdup(path),
			jitdump_create(fd, path, to_monotonic, tail, tail->target->notices));
}

static void mapped(void *state, const struct process_mapping *mapping)
{
	if (path_is_jitdump(mapping->path))
		add_dump(state, mapping->path);
}

static void *attach(const struct jit_target *target, const struct process_mapping *mapping)
{
	if (!path_is_jitdump(mapping->path) && !path_is_anonymous(mapping->path))
		return NULL;

	struct jit_capture *tail = g_new0(struct jit_capture, 1);

	tail->target = target;
	tail->dumps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_dump);
	tail->first_cycles = cycles_now();
	tail->first_time = clock_now();
	tail->clock_lead = process_clock_offset(target->handle->pid, CLOCK_MONOTONIC) -
			   process_clock_offset(getpid(), CLOCK_MONOTONIC);
	tail->search = file_search_create(target, CODE_FILE_JITDUMP);
	mapped(tail, mapping);
	return tail;
}

static void poll_dumps(void *state, const struct jit_poll *poll)
{
	struct jit_capture *tail = state;
	g_autofree char *found =
		tail->search ? file_search_look(tail->search, poll->complete) : NULL;
	GHashTableIter dumps;

	if (found)
		add_dump(tail, found);
	g_hash_table_iter_init(&dumps, tail->dumps);
	for (void *dump; g_hash_table_iter_next(&dumps, NULL, &dump);) {
		g_autoptr(GError) error = NULL;

		if (!jitdump_read(dump, poll->sink, poll->complete ? UINT64_MAX : MOST_PER_POLL,
				  &error))
			notice(tail->target->notices, "%s", error->message);
	}
}

static void detach(void *state)
{
	struct jit_capture *tail = state;

	g_clear_pointer(&tail->search, file_search_destroy);
	g_hash_table_destroy(tail->dumps);
	g_free(tail);
}

const struct jit_origin jitdump_origin = {
	.attach = attach,
	.mapped = mapped,
	.poll = poll_dumps,
	.detach = detach,
};
