#include "profile/interpreted_leaf.h"

#include "runtime/runtime.h"

static struct stack_frame innermost_frame(struct resolver *resolver,
					  const struct perf_sample *sample,
					  const struct thread *thread)
{
	if (!sample_has_stack_copy(sample))
		return frame_table_decode(&resolver->machine->frames,
					  sample_chain_entry(sample, 1));

	const struct unwound *unwound =
		sample->frames
			?: sample_unwind(&resolver->leaf_unwinder, thread->process, sample, 1);

	return unwound->count ? unwound->frames[0] : machine_code_frame(sample->ip);
}

struct frame interpreted_leaf(struct resolver *resolver, const struct perf_sample *sample,
			      const struct thread *thread, struct frame leaf)
{
	const struct code_body *body = leaf.routine->body;

	if (sample_has_stack_copy(sample) &&
	    (!body || body->tier != TIER_INTERPRETED || !runtime_of_origin(body->origin)->position))
		return leaf;

	struct stack_frame frame = innermost_frame(resolver, sample, thread);

	return frame.kind == FRAME_INTERPRETED
		       ? resolver_interpreted_frame(resolver, thread->process, frame, sample->time)
		       : leaf;
}
