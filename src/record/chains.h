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

#include "record/scout.h"

struct chains_setup {
	struct machine *machine;
	struct follower *follower;
	struct scout *scout;
	const struct record_sink *sink;
	/* Samples are passed on as they are, and are unwound only to find what needs a name. */
	bool keep_copies;
};

struct chains;

struct chains *chains_create(const struct chains_setup *setup);
void chains_destroy(struct chains *chains);

/* Takes every record in place of the sink. `sample` is NULL unless it is one. */
void chains_add(struct chains *chains, const struct perf_record *record,
		const struct perf_sample *sample);

/* Unwinds, and passes on what is ready. No sample of a process that has ended is left waiting. */
void chains_step(struct chains *chains, bool last);

/* Call it after the machine has freed code. With `files`, it may have freed dsos too. */
void chains_forget(struct chains *chains, bool files);
