/*
 * The counts at one refresh. Each snapshot is made anew from the tallies of the one before and the
 * samples since, so a name that comes late reaches the earlier samples, and whatever has decayed to
 * nothing is left behind with all that only it kept alive.
 */
#pragma once

#include "top/tally.h"

struct snapshot {
	struct resolver *resolver;
	struct profile *profile;
	GArray *tallies; /* in time order */

	GPtrArray *scenes;
	struct timeline *kernel_timeline;
	GStringChunk *comms;
	struct arena chains;
	/* While it is being filled. */
	struct intmap tally_index;
	struct intmap current_scenes; /* by timeline */
	double spare_samples;
	double spare_period;
};

struct snapshot *snapshot_create(struct machine *machine, const struct perf_meta *meta,
				 const struct profile_options *options);
void snapshot_destroy(struct snapshot *snapshot);

/* Comes first, and takes over an earlier snapshot's counts, times `factor`. */
void snapshot_inherit(struct snapshot *snapshot, const struct snapshot *earlier, double factor);

/* The machine must be as it was at the sample's time. */
void snapshot_add(struct snapshot *snapshot, const struct perf_sample *sample);

/* Comes last. `earlier` may be NULL; otherwise its demangled names are taken over. */
void snapshot_finish(struct snapshot *snapshot, const struct snapshot *earlier);

/* Sets `in_use` in each dso that it refers to. */
void snapshot_mark_dsos(const struct snapshot *snapshot);
