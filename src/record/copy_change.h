/* Rewrites a sample of the running kernel's with another copy of its stack. */
#pragma once

#include "perfdata/record.h"

/*
 * Writes the sample to `to` with as much of `stack` as a record can hold, and returns its size.
 * `is_full` says that the stack goes on beyond those bytes.
 */
size_t sample_change_copy(const struct perf_record *record, const struct perf_sample *sample,
			  struct cursor stack, bool is_full, uint8_t *to);
