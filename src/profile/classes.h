/* Sorts routines into classes that count as one, such as all compilations of a function. */
#pragma once

#include "machine/resolver.h"

/* What must be the same within a class. With none of them, all routines are one class. */
enum routine_aspect {
	BY_DSO = 1,
	BY_SYMBOL = 2,
	BY_FUNCTION = 4,
	BY_TIER = 8,
	BY_FILE = 16,
	BY_LINE = 32,
	BY_SIZE = 64,
};

struct routine_classes {
	uint32_t *of_routine; /* by routine id */
	uint32_t count;
};

/* For the routines that the resolver has now. */
void routine_classes_init(struct routine_classes *classes, const struct resolver *resolver,
			  unsigned aspects);
void routine_classes_deinit(struct routine_classes *classes);
