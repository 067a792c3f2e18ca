/* A sample in an interpreter counts for the function that it was running, where its stack tells. */
#pragma once

#include "machine/resolver.h"

/* A quick test, which is false for nearly all other samples. */
static inline bool sample_may_be_interpreted(const struct perf_sample *sample,
					     const struct thread *thread)
{
	if (sample->mode != PERF_RECORD_MISC_USER)
		return false;
	return sample_has_stack_copy(sample)
		       ? thread->process->has_generated_code
		       : sample->chain_length > 1 &&
				 sample_chain_entry(sample, 1) >> 32 == FRAME_NUMBER_TAG;
}

/* For a sample that passes that test. `leaf` is the machine code that it fell in. */
struct frame interpreted_leaf(struct resolver *resolver, const struct perf_sample *sample,
			      const struct thread *thread, struct frame leaf);
