/* One frame of a stack, before it has a name. */
#pragma once

#include <stdint.h>

/* Recordings store these numbers: add at the end. */
enum frame_kind {
	/*
	 * Machine code, native or generated. The identity is the address, and there is no position.
	 */
	FRAME_MACHINE_CODE,
	/*
	 * A function that an interpreter runs. The identity is the runtime's own for the function,
	 * and the position is an offset in its bytecode.
	 */
	FRAME_INTERPRETED,
	FRAME_KIND_COUNT,
};

/*
 * What a function has to do with tasks that wait and are later resumed, such as async methods. The
 * frames beyond the one that resumes a task are no callers of it.
 */
enum task_role {
	TASK_UNRELATED,
	TASK_RESUMER,
	TASK_BODY,
	TASK_DISPATCHER, /* it runs any callback, and so resumes a task if it calls its body */
};

#define NO_POSITION UINT32_MAX

struct stack_frame {
	uint64_t identity;
	uint32_t position; /* or NO_POSITION */
	uint8_t kind;	   /* enum frame_kind */
};

static inline struct stack_frame machine_code_frame(uint64_t address)
{
	return (struct stack_frame){ address, NO_POSITION, FRAME_MACHINE_CODE };
}
