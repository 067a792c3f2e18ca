/*
 * Holds the records that wait for their turn and no longer fit in memory. Each batch of them goes
 * to a temporary file as one sorted, compressed run. They come back merged, in time order, and
 * records of equal time keep their order.
 */
#pragma once

#include "perfdata/order.h"
#include "perfdata/record.h"

struct record_spill;

/* No file is made until the first run is added. */
struct record_spill *record_spill_create(const struct perf_meta *meta);
void record_spill_destroy(struct record_spill *spill);

/* Copies all the records out of `order`, and leaves it empty. */
bool record_spill_add(struct record_spill *spill, struct record_order *order, GError **error);

/* Whether it holds a record of this time or an earlier one. */
bool record_spill_has(const struct record_spill *spill, uint64_t time);

/* Takes the oldest record, which must exist. It is valid until the next one is taken. */
bool record_spill_take(struct record_spill *spill, struct timed_record *record, GError **error);
