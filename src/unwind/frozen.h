/* The callers of a virtual thread that its runtime has moved off the stack. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct frozen_frame {
	uint64_t return_address;
	/* For an interpreter's frame, as in struct interpreter_frame; otherwise 0. */
	uint64_t function;
	uint64_t position;
};

/*
 * They run from the innermost to the frame that has entered the virtual thread. That one is on the
 * stack, where the frame pointer points.
 */
struct frozen_callers {
	const struct frozen_frame *frames;
	size_t count; /* 0 where they are not known for certain */
};
