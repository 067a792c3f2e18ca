#include "record/initial_state.h"

#include "base/clock.h"
#include "process/lifetime.h"
#include "process/status.h"
#include "record/synthesize.h"
#include "remote/moved_text.h"

/* For so long, each process gets the full time for the search for moved text. Then it gets less. */
#define UNHURRIED_TIME SECOND
#define HURRIED_SEARCH_TIME (5 * MILLISECOND)
/* A signal has to wait this long, so that a short run on a usual machine still has its names. */
#define SIGNAL_PATIENCE (200 * MILLISECOND)

struct description {
	struct pipeline *pipeline;
	const struct pipeline_setup *setup;
	GByteArray *records;
	uint64_t start;
};

static void describe_process(const struct description *description, pid_t pid)
{
	uint64_t now = clock_now();
	uint64_t search_time =
		now - description->start < UNHURRIED_TIME ? MOVED_TEXT_TIME : HURRIED_SEARCH_TIME;

	if (!synthesize_process(description->records, description->setup->tracker, pid,
				now + search_time, description->setup->machine->notices))
		notice_once(
			description->setup->machine->notices, "unreadable mappings",
			"may not read /proc/%d/maps, so the code that was mapped there before now has no names; run as root or with CAP_SYS_PTRACE",
			pid);
	pipeline_take_made_up(description->pipeline, description->records);
}

static void describe_tasks(const struct description *description, const GArray *ids, bool follow)
{
	struct machine *machine = description->setup->machine;

	for (guint i = 0; ids && i < ids->len; i++) {
		struct process_status status;

		if (clock_now() - description->start > SIGNAL_PATIENCE &&
		    stop_signal_is_waiting()) {
			notice(machine->notices,
			       "stopped before every process was looked at, so some have no names");
			return;
		}
		if (!process_status_read(g_array_index(ids, pid_t, i), &status, NULL) ||
		    machine_process(machine, status.pid))
			continue;
		describe_process(description, status.pid);
		if (follow && machine_process(machine, status.pid))
			pipeline_follow(description->pipeline,
					machine_process(machine, status.pid));
	}
}

static bool samples_kernel(const struct perf_meta *meta)
{
	for (unsigned i = 0; i < meta->event_count; i++) {
		if (!meta->events[i]->attr.exclude_kernel)
			return true;
	}
	return false;
}

void initial_state_describe(struct pipeline *pipeline, const struct pipeline_setup *setup,
			    const struct sampling_target *target)
{
	g_autoptr(GByteArray) records = g_byte_array_new();

	if (samples_kernel(setup->meta))
		synthesize_kernel(records, setup->tracker);

	struct description description = { pipeline, setup, records, clock_now() };

	if (target_is_system_wide(target)) {
		g_autoptr(GArray) everyone = process_list();

		/* Of all the processes on a machine, only those that get samples are followed. */
		describe_tasks(&description, everyone, false);
	} else if (target_has_tasks(target)) {
		describe_tasks(&description, target->pids, true);
		describe_tasks(&description, target->tids, true);
	} else {
		synthesize_name(records, setup->tracker, target->workload);
	}
	pipeline_take_made_up(pipeline, records);
}
