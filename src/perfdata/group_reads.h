/*
 * With perf's modifier S, a sample carries the counts of its whole group. As in perf, it stands for
 * one sample of each member, whose period is what that member has counted since the last.
 */
#pragma once

#include "perfdata/record.h"

/* A zeroed struct is ready. */
struct group_reads {
	struct intmap last_counts;
	struct cursor left; /* of the current sample */
	uint64_t format;
};

void group_reads_deinit(struct group_reads *reads);

static inline bool sample_reads_group(const struct perf_sample *sample)
{
	return cursor_remaining(&sample->counts) &&
	       sample->event->attr.read_format & PERF_FORMAT_ID;
}

void group_reads_begin(struct group_reads *reads, const struct perf_sample *sample);

/* Gives the sample the event and period of the next member that has counted anything. */
bool group_reads_next(struct group_reads *reads, const struct perf_meta *meta,
		      struct perf_sample *sample);
