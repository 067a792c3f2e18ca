/*
 * The frames with which a process's threads begin, as its whole stacks have shown them.
 *
 * A chain of frame pointers stops short of them where the C library keeps none, and it never says
 * whether it has reached the start of the thread. These frames are the same in every stack of a
 * thread, so a stack that gets as far as one of them is whole.
 */
#pragma once

#include "machine/space.h"
#include "unwind/unwinder.h"

/* A zeroed struct knows of none. */
struct thread_starts {
	size_t count;
	struct {
		uint64_t call;
		uint64_t caller; /* the call of an earlier entry, or 0 for an outermost frame */
	} frames[16];
};

/* Learns from a whole stack, or completes a cut one if it can. `time` is that of the sample. */
void thread_starts_apply(struct thread_starts *starts, const struct address_space *space,
			 uint64_t time, struct unwound *stack);
