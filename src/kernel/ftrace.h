/* One run of the kernel's function or function_graph tracer. */
#pragma once

#include "base/notices.h"
#include "base/out.h"

#include <sys/types.h>

struct ftrace_request {
	const char *tracer;
	/* Patterns, in arrays of strings. Any array here may be NULL. */
	GPtrArray *functions;
	GPtrArray *excluded;
	GPtrArray *graph_functions;
	GPtrArray *graph_excluded;
	GArray *tids; /* of pid_t; NULL traces every thread but ours */
	GArray *cpus; /* of int */
	bool inherit;
	uint64_t buffer_size; /* bytes a CPU, or 0 */
	/* For the function tracer. */
	bool call_graph;
	bool irq_info;
	/* For function_graph. */
	bool no_sleep_time;
	bool no_irqs;
	bool verbose;
	bool tail;
	uint64_t depth;
	uint64_t threshold; /* microseconds */
};

/* Whether it has settings that only function_graph takes, and only at the top level. */
bool ftrace_has_graph_settings(const struct ftrace_request *request);

struct ftrace;

/*
 * Sets the tracer up, switched off. On failure nothing has changed. It forks a guard process, so
 * call it before starting threads.
 */
struct ftrace *ftrace_create(const struct ftrace_request *request, struct notices *notices,
			     GError **error);

/* Leaves tracefs as it was found. The run is freed also on failure. */
bool ftrace_finish(struct ftrace *ftrace, GError **error);

bool ftrace_switch(struct ftrace *ftrace, bool on, GError **error);

/* Adds those of `tids` that are not yet traced. */
bool ftrace_add_threads(struct ftrace *ftrace, const GArray *tids, GError **error);

/* The kernel's description of the columns. */
void ftrace_print_header(struct ftrace *ftrace, struct out *out);

/* Moves a few kilobytes of whole lines to `out`, without waiting. False where there were none. */
bool ftrace_print_some(struct ftrace *ftrace, struct out *out);

/* For reading the buffers in another way. Close its files before ftrace_finish(). */
struct tracefs_instance *ftrace_instance(const struct ftrace *ftrace);

struct ftrace_losses {
	uint64_t events;
	uint64_t enough; /* a buffer size that would have held them */
};

struct ftrace_losses ftrace_losses(const struct ftrace *ftrace);

/* Prints the functions that can be traced and match a pattern. That none does is an error. */
bool ftrace_list_functions(const char *pattern, struct out *out, GError **error);
