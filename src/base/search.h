/* The one binary search. */
#pragma once

#include <stddef.h>

/*
 * The first index from `low` up to `high` for which `condition` holds, or `high` if there is none.
 * Once the condition holds, it must hold for every later index too. `index` is the name by which
 * the condition refers to the index under test:
 *
 *	size_t after = search_first(i, 0, count, symbols[i].start > address);
 *
 * It is a macro so that the condition is compiled into the loop, whatever the items are.
 */
#define search_first(index, low, high, condition)                                   \
	({                                                                          \
		size_t search_low = (low), search_high = (high);                    \
                                                                                    \
		while (search_low < search_high) {                                  \
			size_t index = search_low + (search_high - search_low) / 2; \
                                                                                    \
			if (condition)                                              \
				search_high = index;                                \
			else                                                        \
				search_low = (index) + 1;                           \
		}                                                                   \
		search_low;                                                         \
	})
