#include "machine/thread_starts.h"

static bool find(const struct thread_starts *starts, uint64_t call, uint64_t *caller)
{
	for (size_t i = 0; i < starts->count; i++) {
		if (starts->frames[i].call == call) {
			*caller = starts->frames[i].caller;
			return true;
		}
	}
	return false;
}

static bool is_in_c_library(const struct address_space *space, uint64_t address, uint64_t time)
{
	const struct mapping *mapping = address_space_at(space, address, time, NULL);

	return mapping && !mapping->anonymous && dso_is_c_library(mapping->dso);
}

/*
 * The C library starts a thread with clone() and one more function of its own. It starts the main
 * thread with two functions, which the program's _start() calls.
 */
static void learn(struct thread_starts *starts, const struct address_space *space, uint64_t time,
		  const struct unwound *stack)
{
	const struct stack_frame *outermost = &stack->frames[stack->count - 1];
	size_t levels = is_in_c_library(space, outermost->identity, time) ? 2 : 3;
	uint64_t caller = 0, known;

	for (size_t level = 0; level < MIN(levels, stack->count - 1); level++) {
		const struct stack_frame *frame = outermost - level;

		if (!find(starts, frame->identity, &known)) {
			if (starts->count == G_N_ELEMENTS(starts->frames) ||
			    frame->kind != FRAME_MACHINE_CODE ||
			    (level && !is_in_c_library(space, frame->identity, time)))
				return;
			starts->frames[starts->count].call = frame->identity;
			starts->frames[starts->count++].caller = caller;
		}
		caller = frame->identity;
	}
}

static void complete(const struct thread_starts *starts, struct unwound *stack)
{
	uint64_t call = stack->frames[stack->count - 1].identity;

	while (stack->count < MOST_UNWOUND && find(starts, call, &call)) {
		if (!call) {
			stack->end = STACK_WHOLE;
			return;
		}
		stack->frames[stack->count++] = machine_code_frame(call);
	}
}

void thread_starts_apply(struct thread_starts *starts, const struct address_space *space,
			 uint64_t time, struct unwound *stack)
{
	if (stack->count < 2)
		return;
	if (stack->end == STACK_WHOLE)
		learn(starts, space, time, stack);
	else if (stack->end != STACK_CUT_DEPTH)
		complete(starts, stack);
}
