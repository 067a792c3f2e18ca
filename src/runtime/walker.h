/*
 * For an interpreter that keeps its frames in a list of its own, so that a copy of the native stack
 * does not have them. Its walker follows that list: in the kernel at the instant of a sample, or
 * without the right to do that, from outside.
 */
#pragma once

#include "code/sighting.h"
#include "remote/exports.h"
#include "runtime/walk.h"

/* The machine code of an interpreter's loop. A compiler may move its rarely used part away. */
struct loop_code {
	uint64_t start;
	uint64_t size;
	uint64_t cold_start;
	uint64_t cold_size;
};

static inline bool loop_code_has(const struct loop_code *loop, uint64_t address)
{
	return address - loop->start < loop->size || address - loop->cold_start < loop->cold_size;
}

/* All that is known of one process's interpreter. It holds for a forked child too. */
struct interpreter {
	struct loop_code loop;
	uint64_t layout[WALK_LAYOUT_WORDS];
};

struct frame_walker {
	/* The eBPF object file that was built with runtime/walk.bpf.h. */
	const uint8_t *program;
	const size_t *program_size;

	/*
	 * Is given each file that matches the runtime's `files`. It fails with ERROR_MISSING for
	 * one that does not hold the interpreter.
	 */
	bool (*recognise)(struct remote_reader *reader, const struct exports *exports,
			  struct interpreter *interpreter, GError **error);
	/*
	 * Reports a frame's function, unless another has taken its place. The reader has the copies
	 * that the eBPF program has sent, and the process's memory behind them.
	 */
	bool (*name)(const struct interpreter *interpreter, struct remote_reader *reader,
		     const struct walked_frame *frame, const struct sighting_sink *sink);
	/*
	 * Reads the frames of a thread that is running, and leaves out those that it cannot vouch
	 * for. `*hint` is its own, for the same thread, and starts as 0.
	 */
	void (*read_stack)(const struct interpreter *interpreter, struct remote_reader *reader,
			   pid_t own_tid, uint64_t *hint, struct walked_stack *stack);
};
