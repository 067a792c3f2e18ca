/* Puts the frames that a walker has taken in their places among a sample's native frames. */
#pragma once

#include "record/walks.h"

struct native_stack {
	const struct unwound *unwound;
	const uint64_t *stack_pointers; /* of its frames, with 0 for an unknown one; or NULL */
	const struct address_space *space;
};

/*
 * Each call of the interpreter's loop gives way to the frames that it runs. Where it is not certain
 * which those are, the native frames end before that call, and the remaining walked ones follow.
 */
void splice_frames(const struct sample_walk *walk, const struct native_stack *native,
		   struct unwound *result);
