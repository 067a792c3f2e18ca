#include "top/tally.h"

void tally_visit(const struct tally *tally, struct machine *machine, bool with_kernel,
		 place_handler *handler, void *context)
{
	struct process *kernel = with_kernel ? &machine->kernel : NULL;
	struct process *user = &tally->scene->process;
	struct sampled_place place = { NULL, tally->ip, tally->time, true };

	place.process = tally->mode == PERF_RECORD_MISC_KERNEL ? kernel : user;
	if (tally->mode == PERF_RECORD_MISC_USER ||
	    (tally->mode == PERF_RECORD_MISC_KERNEL && with_kernel))
		handler(context, &place);
	place.is_leaf = false;
	for (size_t i = 0; i < tally->chain_length; i++) {
		struct stack_frame frame =
			frame_table_decode(&machine->frames, load_u64(tally->chain, i));

		place.address = frame.identity;
		place.is_interpreted = frame.kind == FRAME_INTERPRETED;
		if (place.address == (uint64_t)PERF_CONTEXT_KERNEL)
			place.process = kernel;
		else if (place.address >= (uint64_t)PERF_CONTEXT_MAX)
			place.process = place.address == (uint64_t)PERF_CONTEXT_USER ? user : NULL;
		else if (place.process)
			handler(context, &place);
	}
}
