#include "profile/replay.h"

#include "disasm/disasm.h"
#include "kernel/event.h"
#include "machine/disk_names.h"
#include "machine/dso_file.h"
#include "machine/kernel_symbols.h"
#include "machine/notes.h"
#include "machine/unwinding.h"
#include "profile/time_spans.h"
#include "profile/unwind_ahead.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
	PROGRESS_RECORDS = 1 << 8
};

static const char *path_of(const struct replay_options *options)
{
	struct stat status;

	if (options->path)
		return options->path;
	/*
	 * In a shell script, standard input is often a pipe for other reasons, so a perf.data that
	 * exists is preferred.
	 */
	if (access("perf.data", F_OK) < 0 && fstat(STDIN_FILENO, &status) == 0 &&
	    S_ISFIFO(status.st_mode))
		return "-";
	return "perf.data";
}

struct replay *replay_open(const struct replay_options *options, struct notices *notices,
			   GError **error)
{
	scoped(replay) replay = g_new0(struct replay, 1);

	replay->options = options;
	replay->machine = machine_create(&options->symbols, notices);
	replay->resolver = resolver_create(replay->machine);
	replay->reader = perf_reader_open(path_of(options), machine_apply_note, replay->machine,
					  notices, error);
	if (!replay->reader)
		return NULL;
	replay->meta = perf_reader_meta(replay->reader);
	replay->machine->architecture = replay_machine(replay);
	replay->machine->dsos.recorded = perf_reader_modified(replay->reader);
	replay->machine->lacks_notes = !perf_reader_has_notes(replay->reader);
	for (unsigned i = 0; i < replay->meta->event_count; i++) {
		struct recorded_event *event = replay->meta->events[i];

		if (!event->name)
			event->name = event_name_of(&event->attr);
		if (options->cpus && !(event->attr.sample_type & PERF_SAMPLE_CPU) &&
		    !event_is_tracker(event)) {
			error_set(
				error, ERROR_FAILED,
				"--cpu: the samples of %s were recorded without their CPU; perf needs --sample-cpu",
				event->name);
			return NULL;
		}
	}
	if (replay->machine->polled.bytes)
		polled_samples_declare(&replay->machine->polled, replay->meta);
	dso_set_read_build_ids(&replay->machine->dsos, replay->meta);
	if (replay->machine->lacks_notes && !options->no_names)
		dso_files_preload(&replay->machine->dsos, replay->meta);
	if (!options->no_names &&
	    !kernel_symbols_open_files(replay->machine->kernel_symbols, error))
		return NULL;
	if (!perf_reader_has_notes(replay->reader) || options->symbols.perf_map)
		replay->machine->disk_names =
			disk_names_create(replay->meta, &options->symbols,
					  perf_reader_has_notes(replay->reader), notices);
	if (options->time &&
	    !(replay->spans = time_spans_parse(options->time, replay->meta, error)))
		return NULL;
	return g_steal_pointer(&replay);
}

void replay_destroy(struct replay *replay)
{
	g_clear_pointer(&replay->ahead, unwind_ahead_destroy);
	g_clear_pointer(&replay->spans, g_array_unref);
	group_reads_deinit(&replay->group_reads);
	resolver_destroy(replay->resolver);
	machine_destroy(replay->machine);
	g_clear_pointer(&replay->reader, perf_reader_destroy);
	g_free(replay);
}

bool replay_wants(const struct replay *replay, const struct perf_sample *sample)
{
	const GArray *cpus = replay->options->cpus;

	if (replay->spans && !time_spans_hold(replay->spans, sample->time))
		return false;
	for (guint i = 0; cpus && i < cpus->len; i++) {
		if (g_array_index(cpus, int, i) == sample->cpu)
			return true;
	}
	return !cpus;
}

uint64_t replay_lost(const struct replay *replay)
{
	return machine_lost(replay->machine, replay->meta);
}

static void warn_of_losses(const struct replay *replay)
{
	struct notices *notices = replay->machine->notices;

	if (replay_lost(replay))
		notice(notices,
		       "%" PRIu64
		       " samples were lost while recording; a larger -m or a lower -F avoids that",
		       replay_lost(replay));
	if (replay->malformed)
		notice(notices,
		       "%" PRIu64 " samples are malformed or of no known event, and are left out",
		       replay->malformed);
}

static bool next_of_group(struct replay *replay, struct replay_item *item)
{
	struct perf_sample *sample = &replay->group_item.sample;

	while (group_reads_next(&replay->group_reads, replay->meta, sample)) {
		if (replay_wants(replay, sample)) {
			*item = replay->group_item;
			return true;
		}
	}
	return false;
}

/*
 * The second thread is worth starting only if stacks are wanted, and exactly those commands ask the
 * resolver for inlined native functions.
 */
static void complete_chain(struct replay *replay, struct perf_sample *sample)
{
	if (!(replay->resolver->detail & DETAIL_NATIVE_INLINES))
		return;
	if (!replay->ahead_was_tried)
		replay->ahead = unwind_ahead_create(replay->options, path_of(replay->options));
	replay->ahead_was_tried = true;
	if (replay->ahead)
		unwind_ahead_complete(replay->ahead, replay->records, sample);
}

static bool take_sample(struct replay *replay, struct replay_item *item)
{
	if (!perf_sample_parse(&item->record, &item->sample)) {
		replay->malformed++;
		return false;
	}
	item->thread = machine_sampled(replay->machine, item->sample.pid, item->sample.tid);
	if (sample_has_stack_copy(&item->sample))
		complete_chain(replay, &item->sample);
	if (G_LIKELY(!sample_reads_group(&item->sample)))
		return replay_wants(replay, &item->sample);
	replay->group_item = *item;
	group_reads_begin(&replay->group_reads, &item->sample);
	return next_of_group(replay, item);
}

/* The same as perf_reader_next(), unless a polled sample comes first. */
static bool next_record(struct replay *replay, struct replay_item *item, GError **error)
{
	struct machine *machine = replay->machine;
	struct perf_sample *sample = &item->sample;

	sample->event = NULL;
	if (G_LIKELY(!machine->polled.event))
		return perf_reader_next(replay->reader, &item->record, error);
	if (!replay->held.start && !replay->has_ended) {
		replay->has_ended = !perf_reader_next(replay->reader, &replay->held, error);
		if (error && *error)
			return false;
	}
	if (polled_samples_next(&machine->polled,
				replay->has_ended ? TIME_NEVER : replay->held.time,
				&machine->frames, sample)) {
		item->record =
			(struct perf_record){ .type = PERF_RECORD_SAMPLE, .time = sample->time };
		return true;
	}
	item->record = replay->held;
	replay->held.start = NULL;
	return !replay->has_ended;
}

bool replay_next(struct replay *replay, struct replay_item *item, GError **error)
{
	const struct replay_options *options = replay->options;

	if (cursor_remaining(&replay->group_reads.left) && next_of_group(replay, item))
		return true;
	while (next_record(replay, item, error)) {
		if (G_UNLIKELY(item->sample.event)) {
			item->thread = machine_sampled(replay->machine, item->sample.pid,
						       item->sample.tid);
			if (replay_wants(replay, &item->sample))
				return true;
			continue;
		}
		if (++replay->records % PROGRESS_RECORDS == 0 && options->progress)
			options->progress(options->context, perf_reader_progress(replay->reader));
		if (item->record.type != PERF_RECORD_SAMPLE) {
			if (replay->watcher.before_change && !item->record.time)
				replay->watcher.before_change(replay->watcher.context);
			machine_apply(replay->machine, &item->record);
			return true;
		}
		if (take_sample(replay, item))
			return true;
	}
	if (options->progress)
		options->progress(options->context, 1);
	warn_of_losses(replay);
	return false;
}

unsigned replay_machine(const struct replay *replay)
{
	const char *name = perf_meta_text(replay->meta, FEATURE_ARCH);

	return name ? disasm_machine_named(name) : disasm_native_machine();
}

bool replay_has_stacks(const struct replay *replay)
{
	for (unsigned i = 0; i < replay->meta->event_count; i++) {
		if (replay->meta->events[i]->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
			return true;
	}
	return false;
}
