/* A process with an interpreter whose frames a walker takes, and the names of its functions. */
#pragma once

#include "base/cursor.h"
#include "machine/machine.h"
#include "record/sink.h"
#include "runtime/runtime.h"

struct walked_process {
	struct process *process;
	const struct runtime *runtime;
	struct remote_reader *reader;
	unsigned tries;	    /* at recognising its interpreter */
	bool is_recognised; /* so `interpreter` holds */
	struct interpreter interpreter;
	struct intmap named; /* the identities that have been reported */

	/* The rest belongs to record/walks.c. */
	bool is_wanted;
	bool is_started;
	uint32_t serial;
	struct walk_key key;   /* zeros unless the kernel walks it */
	uint64_t walked_since; /* on the samples' clock */
	uint64_t samples;
	uint64_t polled;  /* those of them whose threads were polled */
	uint64_t in_loop; /* samples in the interpreter's loop, and those of them without frames */
	uint64_t frameless;
};

/* `parent` is the one that has forked it, or NULL. */
struct walked_process *walked_process_create(struct process *process, const struct runtime *runtime,
					     const struct walked_process *parent);
void walked_process_destroy(struct walked_process *walked);

/* Looks for the interpreter. A library may still be loading, so a failure is told only late. */
void walked_process_recognise(struct walked_process *walked, struct notices *notices);

/*
 * Reports the functions that are new among these frames, from `copies` or else from the process. A
 * frame whose function cannot be named gets the identity 0.
 */
void walked_process_name(struct walked_process *walked, struct walked_frame *frames, size_t count,
			 struct cursor copies, const struct record_sink *sink);

static inline struct stack_frame frame_of_walked(const struct walked_frame *frame)
{
	return frame->identity
		       ? (struct stack_frame){ frame->identity, frame->position, FRAME_INTERPRETED }
		       : machine_code_frame(0);
}
