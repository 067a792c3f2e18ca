/* How long calls took, from function_graph's binary records, which cost far less than its text. */
#pragma once

#include "base/scoped.h"
#include "kernel/ftrace.h"

enum {
	DURATION_BUCKETS = 22
};

/* In nanoseconds. */
struct call_times {
	uint64_t address;
	const char *name; /* left to the caller */
	uint64_t calls;
	uint64_t total;
	uint64_t shortest;
	uint64_t longest;
};

struct call_histogram {
	uint64_t unit; /* nanoseconds */
	/* Bucket N counts calls of under 2^N units; the last takes the rest. */
	uint64_t buckets[DURATION_BUCKETS];
	struct call_times all;
};

struct ftrace_times;

struct ftrace_times *ftrace_times_create(const struct ftrace *ftrace, uint64_t histogram_unit,
					 GError **error);
void ftrace_times_destroy(struct ftrace_times *times);
DEFINE_SCOPED(ftrace_times, ftrace_times_destroy)

/* Takes in some of what the kernel has, without waiting. False where there was nothing. */
bool ftrace_times_read_some(struct ftrace_times *times);

const struct call_histogram *ftrace_times_histogram(const struct ftrace_times *times);

/* A new array of struct call_times, one for each function, in no order. */
GArray *ftrace_times_functions(const struct ftrace_times *times);
