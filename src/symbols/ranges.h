/* Address ranges that may nest, each with a number. A zeroed struct is empty. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define NO_RANGE UINT32_MAX

struct ranges {
	GArray *items;
};

void ranges_deinit(struct ranges *ranges);

/* Of two ranges with the same start, the one with the higher number is the inner. */
void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t number);
void ranges_finish(struct ranges *ranges);

/*
 * The number of the innermost range around an address, or NO_RANGE. Lowers `*until` to where the
 * answer may change.
 */
uint32_t ranges_find(const struct ranges *ranges, uint64_t address, uint64_t *until);
