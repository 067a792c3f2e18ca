/* The frames of one sample. */
#pragma once

#include "machine/resolver.h"

/* A zeroed struct is ready, and is meant to be used again for each sample. */
struct stack {
	struct frame *frames; /* the innermost first */
	size_t count;
	size_t capacity;
	size_t limit; /* the most frames to take, or 0 */
};

void stack_deinit(struct stack *stack);

/* Where the sample itself fell. */
static inline struct frame sample_leaf(struct resolver *resolver, const struct perf_sample *sample,
				       const struct thread *thread)
{
	if (sample->mode == PERF_RECORD_MISC_KERNEL)
		return resolver_frame(resolver, &resolver->machine->kernel, sample->ip,
				      sample->time);
	if (sample->mode == PERF_RECORD_MISC_USER)
		return resolver_frame(resolver, thread->process, sample->ip, sample->time);
	return resolver_foreign_frame(resolver, sample->ip);
}

/* Its call chain, which may be empty, and which usually but not always begins with the leaf. */
void stack_resolve(struct stack *stack, struct resolver *resolver, const struct perf_sample *sample,
		   const struct thread *thread);
