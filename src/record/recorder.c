#include "record/recorder.h"

#include "base/clock.h"
#include "kernel/sampler.h"
#include "perfdata/order.h"
#include "process/lifetime.h"
#include "process/status.h"
#include "record/address_router.h"
#include "record/bpf_watch.h"
#include "record/host.h"
#include "record/synthesize.h"
#include "record/text_moves.h"
#include "record/unwind_queue.h"

/* A perf map has no times, so this is how exactly its lines are dated. */
#define STEP_TIME (10 * MILLISECOND)
#define ARCHIVE_INTERVAL (100 * MILLISECOND)
#define TIDY_INTERVAL (2 * SECOND)

struct recorder {
	const struct recorder_options *options;
	struct sampling_target target;
	struct notices *notices;
	struct record_sink sink;
	struct perf_meta meta;

	struct jit_launch *launch;
	struct workload *workload;
	struct lifetime *lifetime;
	struct sampler *sampler;
	struct machine *machine;
	struct jit_capture *jit_capture;
	struct mapped_files *files;
	struct text_moves *moves;
	struct native_capture *native_capture;
	struct address_router *router;
	struct unwind_queue *unwind_queue;
	struct bpf_watch *bpf;

	GByteArray *records;
	struct record_order order;
	uint64_t next_step;
	uint64_t end_of_delay; /* or TIME_NEVER */
	uint64_t next_archive;
	uint64_t next_tidy;
	bool abandoned;
	uint64_t delivered; /* the time of the latest record that was passed on */
	uint64_t samples;
	uint64_t sample_times[2]; /* the first and the last */
};

/* With -p or -t, a command only sets the length of the run, so it is left as it is. */
static bool fork_workload(struct recorder *recorder, GError **error)
{
	const struct recorder_options *options = recorder->options;

	if (!options->command || !options->command[0])
		return true;
	if (!options->no_jit_env && !target_has_tasks(&options->target))
		recorder->launch = jit_launch_create(options->command);
	recorder->workload = recorder->launch ? workload_create(recorder->launch->argv,
								recorder->launch->envp, error)
					      : workload_create(options->command, NULL, error);
	if (!recorder->workload)
		return false;
	recorder->target.workload = recorder->workload->pid;
	if (recorder->launch)
		recorder->launch->pid = recorder->workload->pid;
	return true;
}

struct recorder *recorder_create(const struct recorder_options *options, struct notices *notices,
				 GError **error)
{
	scoped(recorder) recorder = g_new0(struct recorder, 1);

	recorder->options = options;
	recorder->target = options->target;
	recorder->notices = notices;
	recorder->records = g_byte_array_new();
	recorder->machine = machine_create(&(struct symbol_options){ 0 }, notices);
	if (!fork_workload(recorder, error))
		return NULL;
	recorder->lifetime =
		lifetime_create(recorder->workload, recorder->target.pids, recorder->target.tids);
	recorder->sampler = sampler_create(&options->sampling, &recorder->target,
					   options->delay_ms > 0, &recorder->meta, notices, error);
	if (!recorder->sampler)
		return NULL;
	host_describe(&recorder->meta, options->argv, options->sampling.clock);
	return g_steal_pointer(&recorder);
}

void recorder_destroy(struct recorder *recorder)
{
	if (recorder->lifetime)
		lifetime_finish(recorder->lifetime);
	g_clear_pointer(&recorder->bpf, bpf_watch_destroy);
	g_clear_pointer(&recorder->unwind_queue, unwind_queue_destroy);
	g_clear_pointer(&recorder->router, address_router_destroy);
	g_clear_pointer(&recorder->moves, text_moves_destroy);
	g_clear_pointer(&recorder->files, mapped_files_destroy);
	g_clear_pointer(&recorder->jit_capture, jit_capture_destroy);
	g_clear_pointer(&recorder->native_capture, native_capture_destroy);
	g_clear_pointer(&recorder->sampler, sampler_destroy);
	g_clear_pointer(&recorder->lifetime, lifetime_destroy);
	g_clear_pointer(&recorder->workload, workload_destroy);
	g_clear_pointer(&recorder->launch, jit_launch_destroy);
	machine_destroy(recorder->machine);
	record_order_deinit(&recorder->order);
	g_byte_array_unref(recorder->records);
	perf_meta_deinit(&recorder->meta);
	g_free(recorder);
}

struct perf_meta *recorder_meta(struct recorder *recorder)
{
	return &recorder->meta;
}

int recorder_open_file(struct recorder *recorder, const struct dso *dso)
{
	return mapped_files_descriptor(recorder->files, dso);
}

static void take_sample(struct recorder *recorder, const struct perf_record *record)
{
	struct perf_sample sample;

	if (recorder->abandoned)
		return;
	if (!recorder->samples++ || record->time < recorder->sample_times[0])
		recorder->sample_times[0] = record->time;
	recorder->sample_times[1] = MAX(recorder->sample_times[1], record->time);

	bool parsed = perf_sample_parse(record, &sample);

	if (parsed) {
		address_router_sample(recorder->router, &sample);
		bpf_watch_sample(recorder->bpf, &sample);
	}
	unwind_queue_add(recorder->unwind_queue, record, parsed ? &sample : NULL);
}

static void apply(struct recorder *recorder, const struct perf_record *record)
{
	machine_apply(recorder->machine, record);
	jit_capture_see(recorder->jit_capture, record);
	bpf_watch_see(recorder->bpf, record);
	unwind_queue_add(recorder->unwind_queue, record, NULL);
}

static void restore_moved_text(struct recorder *recorder)
{
	g_autoptr(GByteArray) records = g_byte_array_new();

	text_moves_check(recorder->moves, recorder->delivered, records);
	for (guint at = 0; at < records->len;) {
		struct perf_record record = perf_record_at(&recorder->meta, records->data + at);

		record.time = recorder->delivered;
		apply(recorder, &record);
		at += record.size;
	}
}

static void take_other(struct recorder *recorder, const struct perf_record *record)
{
	mapped_files_see(recorder->files, record);
	text_moves_see(recorder->moves, record);
	apply(recorder, record);
	if (record->type == PERF_RECORD_MMAP2)
		restore_moved_text(recorder);
}

/*
 * Passes on the first `settled` bytes of `records` in time order, with those of the rest that are
 * no newer. The others stay.
 */
static void deliver_settled(struct recorder *recorder, guint settled)
{
	g_autoptr(GByteArray) newer = g_byte_array_new();
	uint64_t newest = 0;
	struct timed_record next;

	for (guint at = 0; at < recorder->records->len;) {
		struct perf_record record =
			perf_record_at(&recorder->meta, recorder->records->data + at);
		uint64_t time = perf_record_time(&record);

		if (at < settled)
			newest = MAX(newest, time);
		if (time <= newest)
			record_order_push(&recorder->order, time, record.start);
		else
			g_byte_array_append(newer, record.start, record.size);
		at += record.size;
	}
	record_order_release(&recorder->order, TIME_NEVER);
	while (record_order_take(&recorder->order, &next)) {
		struct perf_record record = perf_record_at(&recorder->meta, next.start);

		recorder->delivered = record.time = next.time;
		if (record.type == PERF_RECORD_SAMPLE)
			take_sample(recorder, &record);
		else
			take_other(recorder, &record);
	}
	g_byte_array_append(g_byte_array_set_size(recorder->records, 0), newer->data, newer->len);
}

static void deliver(struct recorder *recorder)
{
	deliver_settled(recorder, recorder->records->len);
}

static void describe_tasks(struct recorder *recorder, const GArray *ids)
{
	for (guint i = 0; ids && i < ids->len; i++) {
		struct process_status status;

		if (!process_status_read(g_array_index(ids, pid_t, i), &status, NULL) ||
		    machine_process(recorder->machine, status.pid))
			continue;
		if (!synthesize_process(recorder->records, sampler_tracker(recorder->sampler),
					status.pid))
			notice_once(
				recorder->notices, "unreadable mappings",
				"may not read /proc/%d/maps, so the code that was mapped there before now has no names; run as root or with CAP_SYS_PTRACE",
				status.pid);
		deliver(recorder);

		/* Of all the processes on a machine, only those that get samples are worth
		 * following. */
		struct process *process = machine_process(recorder->machine, status.pid);

		if (process && target_has_tasks(&recorder->target))
			jit_capture_adopt(recorder->jit_capture, process);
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

static void describe_present(struct recorder *recorder)
{
	const struct recorded_event *tracker = sampler_tracker(recorder->sampler);

	if (samples_kernel(&recorder->meta))
		synthesize_kernel(recorder->records, tracker);
	if (target_is_system_wide(&recorder->target)) {
		g_autoptr(GArray) everyone = process_list();

		describe_tasks(recorder, everyone);
	} else if (target_has_tasks(&recorder->target)) {
		describe_tasks(recorder, recorder->target.pids);
		describe_tasks(recorder, recorder->target.tids);
	} else {
		synthesize_name(recorder->records, tracker, recorder->target.workload);
	}
	deliver(recorder);
}

static void route_call(void *context, struct process *process, uint64_t target)
{
	address_router_callee(((struct recorder *)context)->router, process, target);
}

bool recorder_start(struct recorder *recorder, const struct record_sink *sink, GError **error)
{
	uint64_t delay = recorder->options->delay_ms * MILLISECOND;
	struct jit_capture_setup setup = {
		.machine = recorder->machine,
		.sink = &recorder->sink,
		.clock = recorder->options->sampling.clock,
		.launch = recorder->launch,
		.unwinds = recorder->options->sampling.stack_copy > 0,
		.given_file = recorder->options->perf_map,
		.calls = route_call,
		.context = recorder,
	};

	recorder->sink = *sink;
	recorder->jit_capture = jit_capture_create(&setup);
	recorder->files =
		mapped_files_create(recorder->machine, recorder->jit_capture, setup.clock);
	recorder->moves = text_moves_create(
		&(struct text_moves_setup){ recorder->machine, recorder->jit_capture,
					    recorder->files, sampler_tracker(recorder->sampler) });
	if (!recorder->options->for_top)
		recorder->native_capture =
			native_capture_create(&recorder->sink, recorder->notices);
	recorder->router = address_router_create(recorder->machine, recorder->jit_capture,
						 recorder->files, recorder->native_capture);
	recorder->unwind_queue = unwind_queue_create(&(struct unwind_queue_setup){
		recorder->machine, recorder->jit_capture, recorder->router, &recorder->sink,
		recorder->options->sampling.keep_stacks });
	recorder->bpf = bpf_watch_create(recorder->machine, &recorder->sink, setup.clock);
	/* Tracking comes first, so that nothing falls between the description and the events. */
	if (!sampler_start(recorder->sampler, error))
		return false;
	describe_present(recorder);
	if (recorder->workload && !workload_start(recorder->workload, error))
		return false;
	recorder->next_step = clock_now();
	recorder->end_of_delay = delay ? recorder->next_step + delay : TIME_NEVER;
	recorder->next_tidy = recorder->next_step + TIDY_INTERVAL;
	return true;
}

/*
 * Rings are drained one after another, so one pass can get a process's exec and miss its fork on
 * another CPU. A second pass gets all that led to the records of the first.
 */
static void collect(struct recorder *recorder, bool last)
{
	sampler_drain(recorder->sampler, recorder->records);

	guint settled = recorder->records->len;

	sampler_drain(recorder->sampler, recorder->records);
	bpf_watch_step(recorder->bpf);
	restore_moved_text(recorder);
	deliver_settled(recorder, last ? recorder->records->len : settled);
	jit_capture_step(recorder->jit_capture, last);
	address_router_next_step(recorder->router);
	unwind_queue_step(recorder->unwind_queue, last);
	jit_capture_end_step(recorder->jit_capture, last);
}

static void tidy(struct recorder *recorder)
{
	machine_forget_ended(recorder->machine);
	if (recorder->options->for_top) {
		machine_forget_dsos(recorder->machine);
		mapped_files_forget(recorder->files);
		jit_capture_forget_dead_code(recorder->jit_capture);
	}
	unwind_queue_forget(recorder->unwind_queue, recorder->options->for_top);
}

bool recorder_step(struct recorder *recorder, int wake_fd)
{
	const int fds[] = { lifetime_fd(recorder->lifetime), wake_fd };
	uint64_t wake = MIN(recorder->next_step, recorder->end_of_delay), now = clock_now();

	sampler_wait(recorder->sampler, fds, G_N_ELEMENTS(fds), wake - MIN(wake, now));
	now = clock_now();
	recorder->next_step = now + STEP_TIME;
	if (now >= recorder->end_of_delay) {
		sampler_end_delay(recorder->sampler);
		recorder->end_of_delay = TIME_NEVER;
	}
	if (lifetime_is_over(recorder->lifetime))
		return false;
	collect(recorder, false);
	if (recorder->native_capture && now >= recorder->next_archive) {
		native_capture_exchange(recorder->native_capture);
		recorder->next_archive = now + ARCHIVE_INTERVAL;
	}
	if (now >= recorder->next_tidy) {
		tidy(recorder);
		recorder->next_tidy = now + TIDY_INTERVAL;
	}
	return true;
}

static void drop_record(void *context G_GNUC_UNUSED, const struct perf_record *record G_GNUC_UNUSED)
{
}

static void drop_note(void *context G_GNUC_UNUSED, enum note_kind kind G_GNUC_UNUSED,
		      const void *payload G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
}

/* The events stay on, since their records tell which processes leave files that we must remove. */
void recorder_abandon(struct recorder *recorder, const char *cause)
{
	recorder->abandoned = true;
	recorder->sink = (struct record_sink){ drop_record, drop_note };
	if (!recorder->workload || lifetime_is_over(recorder->lifetime))
		return;
	notice(recorder->notices, "%s; waiting for %s to end", cause, recorder->workload->name);
	while (recorder_step(recorder, -1))
		continue;
	collect(recorder, true);
}

struct recorder_totals recorder_finish(struct recorder *recorder)
{
	GByteArray *build_ids = g_byte_array_new();

	sampler_stop(recorder->sampler);
	sampler_pack_losses(recorder->sampler, recorder->records,
			    clock_read(recorder->options->sampling.clock));
	collect(recorder, true);
	host_pack_kernel_build_id(build_ids);
	if (recorder->native_capture)
		native_capture_finish(recorder->native_capture, build_ids);
	perf_meta_take_feature(&recorder->meta, FEATURE_BUILD_ID, build_ids);
	perf_meta_set_feature(&recorder->meta, FEATURE_SAMPLE_TIME, recorder->sample_times,
			      sizeof(recorder->sample_times));
	return (struct recorder_totals){
		.samples = recorder->samples,
		.lost = machine_lost(recorder->machine, &recorder->meta),
		.status = lifetime_finish(recorder->lifetime),
	};
}
