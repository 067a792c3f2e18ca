/*
 * The interface between jitlens and a runtime. Each runtime implements it in a folder of its own,
 * and has a row in table.c.
 *
 * All times are CLOCK_MONOTONIC. A runtime's code never stops the process and never waits for it.
 * It also runs inside programs that use the library, so it starts no threads, maps no files and
 * raises no signals.
 */
#pragma once

#include "base/notices.h"
#include "code/sighting.h"
#include "process/handle.h"
#include "process/maps.h"
#include "remote/reader.h"
#include "runtime/launch.h"

/* The process that is followed. It outlives the runtimes' states. */
struct jit_target {
	const struct process_handle *handle;
	struct remote_reader *reader;
	/* Set where we launched it, or its ancestor, with the settings that runtimes asked for. */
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

/* One turn at a process. */
struct jit_poll {
	const struct sighting_sink *sink;
	/* Everything is wanted now: the process or the run has ended, or a table is to be printed.
	 */
	bool complete;
	bool last; /* no other look follows this one; implies `complete` */
	/* The watch sets these two. A complete look may take many turns: this is not its first. */
	bool resumed;
	const struct budget *budget;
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

/* Any member may be NULL, except that a runtime with `attach` needs `poll` and `detach`. */
struct runtime {
	/* Changes the command and environment of a workload before its launch. */
	void (*prepare)(struct jit_launch *launch);

	/*
	 * Is shown each executable mapping of a process until it returns a state, which says that
	 * the process is of its kind. The process may be just starting, or already gone.
	 */
	void *(*attach)(const struct jit_target *target, const struct process_mapping *mapping);
	/* Is shown the executable mappings after that one. */
	void (*mapped)(void *state, const struct process_mapping *mapping);
	/* The name of the runtime that it has recognised, or NULL. */
	const char *(*runtime)(const void *state);

	/*
	 * A turn calls the next five in this order, so that its budget goes to sampled code first.
	 * There is a turn about every 10 ms, so they must be cheap when nothing is new.
	 */
	void (*begin_turn)(void *state, const struct jit_poll *poll);
	/* Reports the body at an address that a sample or one of its callers has hit. */
	void (*sampled)(void *state, const struct jit_poll *poll, uint64_t address);
	/* Reports the function that the unwinder has found in an interpreter's frame. */
	void (*interpreted)(void *state, const struct jit_poll *poll, uint64_t identity);
	/* Answers for the poll's threads. */
	void (*name_threads)(void *state, const struct jit_poll *poll);
	/*
	 * Reports whatever else is new, until the budget is spent. It makes some progress even if
	 * the budget is spent already. In a complete look it returns whether it has reported
	 * everything, and gets more turns until it has.
	 */
	bool (*poll)(void *state, const struct jit_poll *poll);
	/* A complete look has run out of time. Tells the user what was left unread. */
	void (*give_up)(void *state);

	/* Leaves the process as it was found, removes the files that we caused, frees the state. */
	void (*detach)(void *state);
};

/* Every runtime. The list ends with NULL. */
extern const struct runtime *const runtimes[];
