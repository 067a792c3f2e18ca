/* What V8 keeps about the exits by which optimised code goes back to the interpreter. */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/functions.h"

struct deopt_exit {
	uint32_t offset;  /* in the code */
	int reason;	  /* its number, or -1 */
	int32_t position; /* of the check, in its script; or -1 */
	int32_t inlining; /* which inlined call that is in, or -1 */
};

/*
 * An array of those that the relocation information describes, by rising offset. Code without
 * source positions has it only for the exits that keep the code.
 */
GArray *deopt_exits_read(struct v8_heap *heap, const struct v8_code *code);

/* The exit at this offset, or one of which nothing is known. */
struct deopt_exit deopt_exit_at(const GArray *exits, uint32_t offset);

/* Whether the exit with this number is at this offset, and is one that a failed check leads to. */
bool deopt_exit_is_eager(struct v8_heap *heap, const struct v8_code *code, uint32_t number,
			 uint32_t offset);

/* The line of an exit's check, or 0. `*file` lasts as long as the cache's scripts. */
uint32_t deopt_exit_line(struct v8_heap *heap, struct script_cache *scripts,
			 const struct v8_code *code, const struct deopt_exit *exit,
			 const char **file);

/* Gives optimised code its `data` back, where V8 has dropped that but not yet collected it. */
void deopt_recover_data(struct v8_heap *heap, struct v8_code *code);
