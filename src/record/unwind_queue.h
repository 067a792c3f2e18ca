/*
 * Turns the copies of stacks in samples into call chains while the processes still run.
 *
 * A sample is unwound at the end of its step, once the origins have been asked. If it meets code
 * that has no name yet, it waits for the name, and the later records wait behind it.
 *
 * In what is passed on, the user part of the chain is filled in, the registers and the copy are
 * empty, and the spare word beside the cpu is 1 + the stack's enum stack_end.
 */
#pragma once

#include "record/address_router.h"

struct unwind_queue_setup {
	struct machine *machine;
	struct jit_capture *jit_capture;
	struct address_router *router;
	const struct record_sink *sink;
	/* Samples are passed on as they are, and are unwound only to find what needs a name. */
	bool keep_copies;
};

struct unwind_queue;

struct unwind_queue *unwind_queue_create(const struct unwind_queue_setup *setup);
void unwind_queue_destroy(struct unwind_queue *queue);

/* Takes every record in place of the sink. `sample` is NULL unless it is one. */
void unwind_queue_add(struct unwind_queue *queue, const struct perf_record *record,
		      const struct perf_sample *sample);

/* Unwinds, and passes on what is ready. No sample of a process that has ended is left waiting. */
void unwind_queue_step(struct unwind_queue *queue, bool last);

/* Call it after the machine has freed code. With `files`, it may have freed dsos too. */
void unwind_queue_forget(struct unwind_queue *queue, bool files);
