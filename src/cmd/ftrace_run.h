/* Carries out `ftrace`, `ftrace latency` and `ftrace profile` once their options are read. */
#pragma once

#include "cmd/command.h"
#include "kernel/ftrace.h"

enum ftrace_mode {
	FTRACE_TRACE,
	FTRACE_LATENCY,
	FTRACE_PROFILE,
};

struct ftrace_settings {
	enum ftrace_mode mode;
	struct ftrace_request request; /* without its threads */
	GArray *pids;
	GArray *tids;
	bool all_cpus;
	uint64_t delay; /* milliseconds */
	const char *list_pattern;
	bool nanoseconds;
	GCompareFunc order;
	bool json;
};

/* `command` is the workload, and may be empty. */
bool ftrace_run(const struct ftrace_settings *settings, char **command, struct invocation *call,
		GError **error);
