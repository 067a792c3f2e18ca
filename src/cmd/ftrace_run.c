#include "cmd/ftrace_run.h"

#include "base/clock.h"
#include "process/lifetime.h"
#include "symbols/kallsyms.h"
#include "view/call_times.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#define THREAD_CHECK_INTERVAL (20 * MILLISECOND)

enum {
	IDLE_MILLISECONDS = 10
};

struct run {
	const struct ftrace_settings *settings;
	struct invocation *call;
	struct workload *workload;
	struct lifetime *lifetime;
	struct ftrace *ftrace;
	struct ftrace_times *times; /* NULL where the trace itself is printed */
	struct kallsyms *kallsyms;
	GArray *processes; /* whose threads are traced, also those that start later */
	uint64_t next_thread_check;
	bool reader_gone;
};

/* The kernel can follow new threads only together with new processes. */
static bool follow_new_threads(struct run *run, GError **error)
{
	if (run->settings->request.inherit || clock_now() < run->next_thread_check)
		return true;

	g_autoptr(GArray) tids = threads_of_targets(run->processes, NULL);

	run->next_thread_check = clock_now() + THREAD_CHECK_INTERVAL;
	return ftrace_add_threads(run->ftrace, tids, error);
}

/* Whether anything moved. It waits only briefly for a slow reader, so that signals get through. */
static bool move_output(struct run *run)
{
	struct out *out = run->call->out;
	struct pollfd reader = { out->fd, POLLOUT };

	if (run->times)
		return ftrace_times_read_some(run->times);
	if (poll(&reader, 1, IDLE_MILLISECONDS) == 0)
		return true;

	bool moved = ftrace_print_some(run->ftrace, out);

	out_flush(out, NULL);
	run->reader_gone = out->failure == EPIPE || reader.revents & POLLERR;
	return moved;
}

static bool output_is_open(const struct run *run)
{
	return !run->reader_gone && !run->call->out->failure;
}

static bool stop_is_pending(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}

static bool trace_to_the_end(struct run *run, GError **error)
{
	uint64_t start = clock_now() + run->settings->delay * MILLISECOND;
	bool on = !run->settings->delay;

	if (!run->times)
		ftrace_print_header(run->ftrace, run->call->out);
	out_flush(run->call->out, NULL);
	if (lifetime_is_over(run->lifetime))
		return true;
	if (!ftrace_switch(run->ftrace, on, error) ||
	    (run->workload && !workload_start(run->workload, error)))
		return false;
	while (output_is_open(run) && !lifetime_is_over(run->lifetime)) {
		struct pollfd signals = { lifetime_fd(run->lifetime), POLLIN };

		if (!on && clock_now() >= start) {
			on = true;
			if (!ftrace_switch(run->ftrace, on, error))
				return false;
		}
		if (!follow_new_threads(run, error))
			return false;
		if (!move_output(run))
			poll(&signals, 1, IDLE_MILLISECONDS);
	}
	if (!ftrace_switch(run->ftrace, false, error))
		return false;
	while (output_is_open(run) && !stop_is_pending() && move_output(run))
		continue;
	return true;
}

static void print_profile(const struct run *run, uint64_t lost)
{
	g_autoptr(GArray) rows = ftrace_times_functions(run->times);
	g_autoptr(GStringChunk) addresses = g_string_chunk_new(256);

	for (guint i = 0; i < rows->len; i++) {
		struct call_times *row = &g_array_index(rows, struct call_times, i);
		const struct symbol *symbol =
			symtab_find(kallsyms_symbols(run->kallsyms), row->address);
		g_autofree char *address = g_strdup_printf("%#" PRIx64, row->address);

		row->name = symbol ? symbol->name : g_string_chunk_insert(addresses, address);
	}
	g_array_sort(rows, run->settings->order ? run->settings->order : call_times_order("total"));
	if (run->settings->json)
		call_table_print_json(run->call->out, rows, lost);
	else
		call_table_print(run->call->out, rows);
}

static void print_results(const struct run *run)
{
	struct ftrace_losses lost = ftrace_losses(run->ftrace);

	if (run->settings->mode == FTRACE_PROFILE)
		print_profile(run, lost.events);
	else if (run->settings->mode == FTRACE_LATENCY && run->settings->json)
		call_histogram_print_json(run->call->out, ftrace_times_histogram(run->times),
					  lost.events);
	else if (run->settings->mode == FTRACE_LATENCY)
		call_histogram_print(run->call->out, ftrace_times_histogram(run->times));
	if (lost.events && !run->reader_gone)
		notice(run->call->notices,
		       "%" PRIu64 " events were lost because the buffer overran; "
		       "try -m %" PRIu64 "M, or trace fewer functions",
		       lost.events, lost.enough >> 20);
}

static bool trace(struct run *run, GError **error)
{
	const struct ftrace_settings *settings = run->settings;
	scoped(ftrace_times) times = NULL;

	if (settings->mode != FTRACE_TRACE) {
		times = ftrace_times_create(run->ftrace, settings->nanoseconds ? 1 : MICROSECOND,
					    error);
		if (!times)
			return false;
	}
	run->times = times;

	bool ok = trace_to_the_end(run, error);

	if (ok)
		print_results(run);
	run->times = NULL;
	return ok;
}

/* NULL where every thread is to be traced. */
static GArray *choose_threads(struct run *run)
{
	const struct ftrace_settings *settings = run->settings;

	if (settings->pids)
		g_array_append_vals(run->processes, settings->pids->data, settings->pids->len);
	else if (run->workload && !settings->tids && !settings->all_cpus && !settings->request.cpus)
		g_array_append_val(run->processes, run->workload->pid);
	return run->processes->len || settings->tids
		       ? threads_of_targets(run->processes, settings->tids)
		       : NULL;
}

bool ftrace_run(const struct ftrace_settings *settings, char **command, struct invocation *call,
		GError **error)
{
	scoped(workload) workload = *command ? workload_create(command, NULL, error) : NULL;
	scoped(kallsyms) kallsyms = NULL;

	if ((*command && !workload) || !targets_exist(settings->pids, settings->tids, error))
		return false;
	if (settings->mode == FTRACE_PROFILE &&
	    !(kallsyms = kallsyms_load(KALLSYMS_PATH, call->notices, error)))
		return false;

	scoped(lifetime) lifetime = lifetime_create(workload, settings->pids, settings->tids);
	g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(pid_t));
	struct ftrace_request request = settings->request;
	struct run run = {
		settings, call, workload, lifetime, .kallsyms = kallsyms, .processes = processes
	};

	g_autoptr(GArray) tids = choose_threads(&run);

	request.tids = tids;
	run.ftrace = ftrace_create(&request, call->notices, error);
	if (!run.ftrace)
		return false;

	bool ok = trace(&run, error);

	ok = ftrace_finish(run.ftrace, ok ? error : NULL) && ok;
	/* A failure of ours ends the trace, but not the user's program. */
	if (workload && workload->started && !run.reader_gone && (!ok || call->out->failure)) {
		while (!lifetime_is_over(lifetime))
			poll(&(struct pollfd){ lifetime_fd(lifetime), POLLIN }, 1,
			     IDLE_MILLISECONDS);
	}
	call->status = lifetime_finish(lifetime);
	if (workload && !workload->started && workload->exited)
		call->status = workload->status;
	if (run.reader_gone) {
		/* As quiet as any program that a closed pipe ends. */
		call->out->failure = 0;
		call->status = 128 + SIGPIPE;
	}
	return ok;
}
