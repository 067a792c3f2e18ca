/* Reads a thread's frames while it goes on running, for a user who may not load eBPF. */
#pragma once

#include "runtime/walker.h"

/* See struct frame_walker. */
void python_read_stack(const struct interpreter *interpreter, struct remote_reader *reader,
		       pid_t own_tid, uint64_t *hint, struct walked_stack *stack);
