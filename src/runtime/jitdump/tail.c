/* Follows the jitdumps that a process announces by mapping them, or that we find. */
#include "base/clock.h"
#include "base/cycles.h"
#include "process/status.h"
#include "runtime/file_search.h"
#include "runtime/jitdump/jitdump.h"
#include "runtime/jitdump/unwind.h"

enum {
	MOST_DUMPS = 16 /* for one process */
};

struct jitdump_tail {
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
	const struct jitdump_tail *tail = context;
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

static void add_dump(struct jitdump_tail *tail, const char *path)
{
	g_autoptr(GError) error = NULL;

	if (g_hash_table_contains(tail->dumps, path))
		return;
	if (g_hash_table_size(tail->dumps) == MOST_DUMPS) {
		notice_once(tail->target->notices, "many jitdumps",
			    "process %d has more than %d jitdumps, and the rest are not used",
			    tail->target->handle->pid, MOST_DUMPS);
		return;
	}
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

	struct jitdump_tail *tail = g_new0(struct jitdump_tail, 1);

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

static bool poll_dumps(void *state, const struct jit_poll *poll)
{
	struct jitdump_tail *tail = state;
	g_autofree char *found =
		tail->search ? file_search_look(tail->search, poll->complete) : NULL;
	GHashTableIter dumps;
	bool finished = true;

	if (found)
		add_dump(tail, found);
	g_hash_table_iter_init(&dumps, tail->dumps);
	for (void *dump; g_hash_table_iter_next(&dumps, NULL, &dump);) {
		g_autoptr(GError) error = NULL;

		if (!jitdump_read(dump, poll->sink, poll->budget, &error))
			notice(tail->target->notices, "%s", error->message);
		finished &= !jitdump_is_behind(dump);
	}
	return finished;
}

static void give_up(void *state)
{
	const struct jitdump_tail *tail = state;
	GHashTableIter dumps;

	g_hash_table_iter_init(&dumps, tail->dumps);
	for (void *path, *dump; g_hash_table_iter_next(&dumps, &path, &dump);) {
		if (jitdump_is_behind(dump))
			notice(tail->target->notices,
			       "time ran out with the end of %s unread, so some code has no name, or an earlier one",
			       (const char *)path);
	}
}

static void detach(void *state)
{
	struct jitdump_tail *tail = state;

	g_clear_pointer(&tail->search, file_search_destroy);
	g_hash_table_destroy(tail->dumps);
	g_free(tail);
}

static const char *const folder_variables[] = { "JITDUMPDIR", NULL };

const struct runtime jitdump_runtime = {
	.folder_variables = folder_variables,
	.attach = attach,
	.mapped = mapped,
	.poll = poll_dumps,
	.give_up = give_up,
	.detach = detach,
	.origin = ORIGIN_JITDUMP,
	.frame_rule = jitdump_frame_rule,
};
