/* V8's tables that lead from an offset in code or in bytecode to a place in the source. */
#pragma once

#include "runtime/v8/heap.h"

/* A place in the source of the function itself, or of one that was inlined into it. */
struct position {
	int32_t offset;	  /* or -1 */
	int32_t inlining; /* an index among those, or -1 */
};

/* It holds from its offset up to that of the next. */
struct position_entry {
	uint32_t offset;
	struct position position;
};

struct position position_decode(uint64_t bits);

/* Both give an array of struct position_entry, which is empty where V8 has kept no table. */
GArray *positions_of_code(struct v8_heap *heap, uint64_t code);
GArray *positions_of_bytecode(struct v8_heap *heap, uint64_t bytecode);

/* What such an array has for an offset in the code. Both fields are -1 where it has nothing. */
struct position positions_find(const GArray *entries, uint32_t offset);
