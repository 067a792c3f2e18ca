/*
 * Unwinds a recording's copies of stacks on another core. The thread replays the recording for
 * itself, ahead of the reader, so the two share nothing but the results.
 */
#pragma once

#include "profile/replay.h"

struct unwind_ahead;

/* NULL where the recording cannot be read twice, or a second thread would gain nothing. */
struct unwind_ahead *unwind_ahead_create(const struct replay_options *options, const char *path);
void unwind_ahead_destroy(struct unwind_ahead *ahead);

/*
 * Gives the sample in the replay's record of this number its `frames`. They last until the next
 * call. A sample that the thread has not seen stays as it is.
 */
void unwind_ahead_complete(struct unwind_ahead *ahead, uint64_t number, struct perf_sample *sample);
