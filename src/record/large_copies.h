/*
 * Gives samples with small copies of their stacks the large ones that a second event has taken.
 *
 * That event writes to rings of its own. When it is too busy they overflow, which loses copies but
 * no samples. A copy goes to the next sample on its CPU, and only if that has the same registers
 * and the same bytes at the top of its stack.
 */
#pragma once

#include "kernel/ring_set.h"
#include "perfdata/record.h"

struct large_copies;

/* NULL where the set has no rings for them. */
struct large_copies *large_copies_create(struct ring_set *rings);
void large_copies_destroy(struct large_copies *copies);

/* Drains the rings. Call it after the samples have been fetched, as each follows its copy. */
void large_copies_fetch(struct large_copies *copies);

/*
 * Takes the samples in time order. Writes one with its large copy to `to`, which has room for any
 * record, and gives its size. That is 0 where there was no such copy.
 */
size_t large_copies_apply(struct large_copies *copies, const struct perf_record *record,
			  uint8_t *to);

/* How many samples have had to keep a small copy that did not hold their whole stack. */
uint64_t large_copies_missed(const struct large_copies *copies);
