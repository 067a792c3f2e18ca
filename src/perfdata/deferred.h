/*
 * Newer kernels can leave the user part of a call chain out of a sample, and send it when the
 * thread goes back to user space. This holds such samples until then, and makes them whole.
 */
#pragma once

#include "perfdata/record.h"

struct deferred_chains;

/* NULL where no event of the recording defers. */
struct deferred_chains *deferred_chains_create(const struct perf_meta *meta);
void deferred_chains_destroy(struct deferred_chains *chains);

/* Takes each record in time order. NULL says that no more will come. */
void deferred_chains_put(struct deferred_chains *chains, const struct perf_record *record);

/* Gives the records back, each valid until the next call. */
bool deferred_chains_take(struct deferred_chains *chains, struct perf_record *record);
