/*
 * An origin learns of the generated code in a running process: through its perf map, its jitdump or
 * the runtime itself. Adding one takes an implementation of this interface and a row in origins.c.
 *
 * All times are CLOCK_MONOTONIC. An origin never stops its process. It also runs inside programs
 * that use the library, so it starts no threads, maps no files and raises no signals.
 */
#pragma once

#include "base/notices.h"
#include "code/sighting.h"
#include "process/handle.h"
#include "process/maps.h"
#include "runtime/launch.h"

/* The process that is followed. It outlives the origins' states. */
struct jit_target {
	const struct process_handle *handle;
	/* Set where we launched it, or its ancestor, with the settings that origins asked for. */
	struct jit_launch *launch;
	/* When its program began, by exec or fork; 0 where it was already running. */
	uint64_t since;
	struct notices *notices; /* where one has a cure, that is its second line */
	char *given_file; /* the absolute path of a map or dump that the user named, or NULL */
};

/* A thread whose name is as long as the kernel allows, so that it may have been cut. */
struct cut_thread {
	pid_t tid;     /* as we see it */
	pid_t own_tid; /* as its process sees it */
	char name[KERNEL_NAME_LENGTH + 1];
};

/* One look at a process. */
struct jit_poll {
	const struct sighting_sink *sink;
	/* Addresses in generated code that samples and their callers hit since the last look. */
	const uint64_t *sampled;
	size_t sampled_count;
	/*
	 * Everything is wanted now: the process or the run has ended, or a table is to be printed.
	 * Only then may an origin wait, for a few seconds at most; otherwise it has about 1 ms.
	 */
	bool complete;
	bool last; /* no further look follows; implies `complete` */
	/* What the unwinder took for the methods of an interpreter's frames since the last look. */
	const uint64_t *methods;
	size_t method_count;
	/*
	 * Sampled threads whose full names are wanted. One that gets no answer is asked about
	 * again, ever more rarely, and in the last look. A name that does not begin with the
	 * kernel's is ignored.
	 */
	const struct cut_thread *threads;
	size_t thread_count;
	void (*thread_named)(void *context, const struct cut_thread *thread, const char *name);
	void *context;
};

struct jit_origin {
	/* Changes the command and environment of a workload before its launch. May be NULL. */
	void (*prepare)(struct jit_launch *launch);
	/*
	 * Is shown each executable mapping until it returns a state: then this is its kind of
	 * process. The process may be just starting, or already gone.
	 */
	void *(*attach)(const struct jit_target *target, const struct process_mapping *mapping);
	/* Is shown the executable mappings after that one. May be NULL. */
	void (*mapped)(void *state, const struct process_mapping *mapping);
	/* Reports what is new. Called about every 10 ms, so it must be cheap when nothing is. */
	void (*poll)(void *state, const struct jit_poll *poll);
	/* Leaves the process as it was found, removes the files that we caused, frees the state. */
	void (*detach)(void *state);
	/* The name of the runtime that it has recognised, or NULL. May be NULL itself. */
	const char *(*runtime)(const void *state);
};

/* Every origin; ends with NULL. */
extern const struct jit_origin *const jit_origins[];
