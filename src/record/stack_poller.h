/*
 * Reads the frames of an interpreter's threads from outside, once in each round, where the kernel
 * does not take them. machine/polled.h says what becomes of them.
 */
#pragma once

#include "record/walked_process.h"

struct stack_poller;

struct stack_poller *stack_poller_create(struct machine *machine, const struct record_sink *sink);
void stack_poller_destroy(struct stack_poller *poller);

/*
 * Takes in that a sample, which stands for this much CPU time, has come without frames. After so
 * many in a row, its thread is polled for as long as it has samples. Gives whether it is.
 */
bool stack_poller_missed(struct stack_poller *poller, struct walked_process *walked,
			 const struct perf_sample *sample, uint64_t time, unsigned patience);

/* For a thread whose sample has come with frames, or that has exited. */
void stack_poller_drop_thread(struct stack_poller *poller, pid_t tid);
void stack_poller_drop_process(struct stack_poller *poller, const struct walked_process *walked);

/*
 * `fetched` is when the samples so far were taken from the rings, on their clock. `clock_offset`
 * leads to that from CLOCK_MONOTONIC.
 */
void stack_poller_step(struct stack_poller *poller, uint64_t fetched, uint64_t clock_offset);
