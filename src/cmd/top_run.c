#include "cmd/top_run.h"

#include "base/clock.h"

#include <inttypes.h>
#include <poll.h>

/* The first table does not wait for a whole interval. */
#define FIRST_INTERVAL (250 * MILLISECOND)

enum {
	PRINTED_ROWS = 20
};

struct run {
	const struct top_settings *settings;
	struct invocation *call;
	struct monitor *monitor;
	const struct profile *profile; /* the latest */
	uint64_t due;
	uint64_t tables;
	bool zero;
	bool aged; /* in this interval */
	bool over;
};

static uint64_t interval(const struct run *run)
{
	return (uint64_t)(run->settings->delay * (double)SECOND);
}

static void begin_counting(struct run *run)
{
	run->due = clock_now() + MIN(FIRST_INTERVAL, interval(run));
}

/* Gives whether a table is due. A flood of samples is also taken in between two tables. */
static bool refresh(struct run *run)
{
	uint64_t now = clock_now();
	enum ageing ageing = run->zero ? AGEING_ZERO : AGEING_DECAY;

	run->over = monitor_is_over(run->monitor);
	if (run->over)
		run->call->status = monitor_finish(run->monitor);
	run->profile = monitor_refresh(run->monitor, run->aged ? AGEING_NONE : ageing);
	run->aged = now < run->due && !run->over;
	if (run->aged)
		return false;
	run->due = MAX(run->due + interval(run), clock_now() + interval(run) / 2);
	run->tables++;
	return true;
}

static bool has_ended(const struct run *run)
{
	return run->over || (run->tables && run->tables == run->settings->iterations);
}

static void print_tables(const struct run *run)
{
	const struct profile *profile = run->profile;
	struct report_style style = run->settings->style;
	struct out *out = run->call->out;

	if (style.row_limit == ROWS_UNSET)
		style.row_limit = PRINTED_ROWS;
	if (monitor_lost(run->monitor))
		out_printf(out, "# Total Lost Samples: %" PRIu64 "\n", monitor_lost(run->monitor));
	filter_set_focus(run->settings->table.filter, &(struct filter_focus){ 0 });
	for (unsigned event = 0; event < profile->meta->event_count; event++) {
		scoped(table) table = event_is_tracker(profile->meta->events[event])
					      ? NULL
					      : table_create(profile, event, &run->settings->table);

		if (table)
			report_print_table(out, table, &style);
	}
}

static bool print_until_over(struct run *run, GError **error)
{
	while (!has_ended(run)) {
		struct pollfd signal = { monitor_fd(run->monitor), POLLIN };
		struct timespec left = timespec_of_time(run->due - MIN(run->due, clock_now()));

		ppoll(&signal, 1, &left, NULL);
		if (refresh(run))
			print_tables(run);
		if (!out_flush(run->call->out, error))
			return false;
		monitor_forget(run->monitor, NULL, NULL);
	}
	return true;
}

bool top_run(const struct top_settings *settings, struct invocation *call, GError **error)
{
	scoped(recorder) recorder = recorder_create(&settings->recorder, call->notices, error);
	scoped(monitor) monitor =
		recorder ? monitor_create(recorder, &settings->monitor, call->notices, error)
			 : NULL;
	struct run run = { settings, call, monitor, .zero = settings->zero };

	if (!monitor)
		return false;
	begin_counting(&run);

	bool ok = print_until_over(&run, error);

	/* A workload that we end has not failed. */
	if (!run.over)
		monitor_finish(monitor);
	return ok;
}
