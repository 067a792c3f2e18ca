#include "profile/stack.h"

void stack_deinit(struct stack *stack)
{
	g_clear_pointer(&stack->frames, g_free);
}

void stack_resolve(struct stack *stack, struct resolver *resolver, const struct perf_sample *sample,
		   const struct thread *thread)
{
	size_t limit = stack->limit ? stack->limit : SIZE_MAX, count = 0;
	struct process *process = thread->process;

	if (sample->chain_length > stack->capacity) {
		stack->capacity = sample->chain_length * 2;
		stack->frames = g_renew(struct frame, stack->frames, stack->capacity);
	}
	for (size_t i = 0; i < sample->chain_length && count < limit; i++) {
		uint64_t entry = sample_chain_entry(sample, i);

		if (G_LIKELY(entry < (uint64_t)PERF_CONTEXT_MAX))
			stack->frames[count++] =
				process ? resolver_frame(resolver, process, entry, sample->time)
					: resolver_foreign_frame(resolver, entry);
		else if (entry == (uint64_t)PERF_CONTEXT_KERNEL)
			process = &resolver->machine->kernel;
		else if (entry == (uint64_t)PERF_CONTEXT_USER)
			process = thread->process;
		else if (entry == CONTEXT_USER_DEFERRED)
			break;
		else
			process = NULL;
	}
	stack->count = count;
}
