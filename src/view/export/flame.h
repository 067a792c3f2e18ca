/* The boxes of a flame graph: each thread's name, with its stacks on top in the order of names. */
#pragma once

#include "profile/filtered_profile.h"

struct flame_box {
	const struct label *label; /* NULL for the root */
	uint32_t depth;
	uint64_t start; /* the period that lies to its left */
	struct weight self;
	struct weight total;
};

/*
 * An array of them, in which each comes just before those that stand on it. With `for_people`, a
 * name that the kernel may have cut says how many threads it covers.
 */
GArray *flame_lay_out(const struct filtered_profile *filtered, struct labels *labels,
		      bool for_people);
