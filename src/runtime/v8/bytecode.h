/* V8's bytecode: which of it each piece of baseline code stands for. */
#pragma once

#include "runtime/v8/code.h"

/* From `code` on, baseline code carries out the instruction at `bytecode`. */
struct baseline_step {
	uint32_t code;
	uint32_t bytecode;
};

/* One for each instruction of the bytecode. NULL where the code and its bytecode do not agree. */
GArray *v8_baseline_steps(struct v8_heap *heap, const struct v8_code *code);
