/* V8's own words for why code is deoptimised, from the table in the file that has V8. */
#pragma once

#include "runtime/v8/heap.h"

/* A zeroed struct is ready. */
struct deopt_reasons {
	GPtrArray *texts; /* NULL until the table has been found */
	unsigned searches;
};

void deopt_reasons_deinit(struct deopt_reasons *reasons);

/* The result lasts as long as `reasons`. It is NULL without those, or for an unknown number. */
const char *deopt_reason_text(struct deopt_reasons *reasons, struct v8_heap *heap, int number);
