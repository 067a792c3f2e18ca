#include "perfdata/group_reads.h"

void group_reads_deinit(struct group_reads *reads)
{
	intmap_deinit(&reads->last_counts);
}

static void skip_times(struct group_reads *reads)
{
	if (reads->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		cursor_u64(&reads->left);
	if (reads->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		cursor_u64(&reads->left);
}

void group_reads_begin(struct group_reads *reads, const struct perf_sample *sample)
{
	reads->left = sample->counts;
	reads->format = sample->event->attr.read_format;
	if (reads->format & PERF_FORMAT_GROUP) {
		cursor_u64(&reads->left);
		skip_times(reads);
	}
}

bool group_reads_next(struct group_reads *reads, const struct perf_meta *meta,
		      struct perf_sample *sample)
{
	while (cursor_remaining(&reads->left)) {
		uint64_t count = cursor_u64(&reads->left);

		if (!(reads->format & PERF_FORMAT_GROUP))
			skip_times(reads);

		uint64_t id = cursor_u64(&reads->left);
		const struct recorded_event *event = intmap_pointer(&meta->events_by_id, id);

		if (reads->format & PERF_FORMAT_LOST)
			cursor_u64(&reads->left);
		if (!event || !count)
			continue;

		/* Threads that inherit an event share its id, but each counts for itself. */
		uint32_t thread = event->attr.inherit ? (uint32_t)sample->tid : 0;
		struct intmap_slot *last = intmap_claim(&reads->last_counts, hash_u64(id) + thread);

		sample->event = event;
		sample->period = count - MIN(last->value, count);
		last->value = count;
		if (sample->period)
			return true;
	}
	return false;
}
