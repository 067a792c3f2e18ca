/*
 * Tells which exits have been taken. V8 does not keep that, but it allocates a Deoptimizer for
 * each, and the freed memory still names the code and the exit until it is used again. The
 * allocator hands out the same few places again and again, so a slow search finds those and each
 * turn looks at them.
 */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/isolates.h"

struct deopt_trace {
	struct v8_code code;
	uint32_t exit; /* its offset in the code */
	bool is_eager; /* a check has failed; otherwise the code had been thrown away before */
	bool is_fresh; /* it was not there two turns ago */
};

typedef void trace_handler(void *context, const struct deopt_trace *trace);

struct deopt_traces;

/* The heap outlives the result, and its release must be known to deopt_release_of(). */
struct deopt_traces *deopt_traces_create(struct v8_heap *heap);
void deopt_traces_destroy(struct deopt_traces *traces);

/* Gives each new trace to the handler in this turn and the next, as V8 may still be at work on it.
 */
void deopt_traces_look(struct deopt_traces *traces, trace_handler *handler, void *context);

/* Goes on with a search, or begins one if it is due. `is_wanted` says that a trace was missed. */
void deopt_traces_search(struct deopt_traces *traces, const struct v8_isolates *isolates,
			 bool is_wanted);
