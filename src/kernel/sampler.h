/* The open events of a recording, and one ring for each CPU that they all write to. */
#pragma once

#include "base/scoped.h"
#include "kernel/sampling.h"
#include "perfdata/meta.h"

struct sampler;

/*
 * Opens the events, which write nothing yet, and describes them in `meta`. With `delayed`, tracking
 * of threads and mappings starts before the sampling does.
 */
struct sampler *sampler_create(const struct sampling_options *options,
			       const struct sampling_target *target, bool delayed,
			       struct perf_meta *meta, struct notices *notices, GError **error);
void sampler_destroy(struct sampler *sampler);
DEFINE_SCOPED(sampler, sampler_destroy)

/* The event that reports threads and mappings. */
const struct recorded_event *sampler_tracker(const struct sampler *sampler);

/*
 * Sets the filters, and switches on whatever is not delayed and does not wait for the workload's
 * exec. --exclude-perf leaves out only the threads that have been started by now.
 */
bool sampler_start(struct sampler *sampler, GError **error);

void sampler_end_delay(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);

/* Sleeps until a ring is half full, one of `fds` is readable, or the time is up. */
void sampler_wait(struct sampler *sampler, const int *fds, size_t count, uint64_t timeout);

/* Appends whole records, ring by ring. */
void sampler_drain(struct sampler *sampler, GByteArray *to);

/* Appends a LOST_SAMPLES record for each event that has lost any. */
void sampler_pack_losses(struct sampler *sampler, GByteArray *to, uint64_t time);
