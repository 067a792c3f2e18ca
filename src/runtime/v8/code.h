/* Finds the objects that hold V8's machine code, on the pages of its heap. */
#pragma once

#include "code/sighting.h"
#include "runtime/v8/heap.h"

#define V8_PAGE_SIZE (UINT64_C(256) << 10)

struct v8_page {
	uint64_t start;
	uint64_t size; /* more than V8_PAGE_SIZE where it holds one large object */
	uint64_t heap; /* the address of its isolate's Heap */
};

struct v8_code {
	uint64_t start;
	uint32_t size;
	enum code_tier tier; /* TIER_JIT for a regular expression; TIER_STUB for other helpers */
	uint64_t object;     /* the Code */
	uint64_t data;	     /* the bytecode of baseline code, or what deoptimises optimised code */
	bool is_specialised;
};

/* Fails unless a page begins at this multiple of V8_PAGE_SIZE. */
bool v8_page_at(struct v8_heap *heap, uint64_t start, struct v8_page *page);

bool v8_page_around(struct v8_heap *heap, uint64_t address, struct v8_page *page);

/* Fails unless code begins at this multiple of CODE_ALIGNMENT. */
bool v8_code_at(struct v8_heap *heap, uint64_t start, struct v8_code *code);

bool v8_code_around(struct v8_heap *heap, const struct v8_page *page, uint64_t address,
		    struct v8_code *code);

static inline bool v8_code_is_optimised(const struct v8_code *code)
{
	return code->tier == TIER_MAGLEV || code->tier == TIER_TURBOFAN;
}

/* The elements of optimised code's data, counted from the array of its literals. */
enum deopt_element {
	DEOPT_LITERALS = 0,
	DEOPT_OSR_OFFSET = 1,
	DEOPT_NUMBER = 3, /* which compilation of its isolate it was */
	DEOPT_FUNCTION = 4,
	DEOPT_INLINED = 5,
};

uint64_t v8_code_element(struct v8_heap *heap, const struct v8_code *code,
			 enum deopt_element element);

bool v8_code_has_inlined(struct v8_heap *heap, const struct v8_code *code);

/* The function of optimised code, or 0. */
uint64_t v8_code_function(struct v8_heap *heap, const struct v8_code *code);
