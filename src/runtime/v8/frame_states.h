/*
 * At each call and each check, optimised code can say which frames the interpreter would have.
 * That stands in for source positions in the Maglev code of node 24, which has none, and
 * corrects those of calls in node 26.
 */
#pragma once

#include "runtime/v8/code.h"

enum {
	DEEPEST_FRAME_STATE = 12
};

struct state_frame {
	uint32_t function; /* an index in the code's literals */
	uint32_t bytecode; /* see frame_state_bytecode() */
	uint32_t offset;   /* in that */
};

struct frame_state {
	uint32_t offset; /* just after the call, or after the jump that a failed check takes */
	bool is_call;
	uint32_t depth;
	struct state_frame frames[DEEPEST_FRAME_STATE]; /* from the outermost */
};

/* An array of them by rising offset. It is empty for the code of other compilers and releases. */
GArray *frame_states_read(struct v8_heap *heap, const struct v8_code *code);

/* The BytecodeArray of a frame, or 0. */
uint64_t frame_state_bytecode(struct v8_heap *heap, const struct v8_code *code,
			      const struct state_frame *frame);
