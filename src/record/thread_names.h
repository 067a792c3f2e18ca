/* Asks a process's runtime for the full names of sampled threads, which the kernel may have cut. */
#pragma once

#include "machine/machine.h"
#include "record/sink.h"
#include "runtime/runtime.h"

struct thread_names;

struct thread_names *thread_names_create(const struct record_sink *sink);
void thread_names_destroy(struct thread_names *names);

void thread_names_sampled(struct thread_names *names, const struct thread *thread);

/* Adds the threads that are due to a poll. The answers go to the sink as notes. */
void thread_names_ask(struct thread_names *names, struct jit_poll *poll);

/* For a thread that has exited. */
void thread_names_forget(struct thread_names *names, int32_t tid);
