#include "profile/tracepoints.h"

static const char *name_address(void *context, uint64_t address, uint64_t time, uint64_t *start)
{
	struct replay *replay = context;
	struct frame frame =
		resolver_frame(replay->resolver, &replay->machine->kernel, address, time);

	*start = address - frame.offset;
	return routine_is_named(frame.routine) ? routine_symbol(frame.routine) : NULL;
}

struct trace_fields *replay_trace_fields(struct replay *replay)
{
	return trace_fields_create(replay->meta, name_address, replay, replay->machine->notices);
}
