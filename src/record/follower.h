/* Follows the generated code of the recorded processes: its names, and the bytes of what is hit. */
#pragma once

#include "disasm/targets.h"
#include "jit/launch.h"
#include "machine/machine.h"
#include "process/view.h"
#include "record/sink.h"

#include <time.h>

struct follower_setup {
	struct machine *machine;
	const struct record_sink *sink;
	clockid_t clock;
	/* The workload and the settings that it was launched with, where there are any. */
	struct jit_launch *launch;
	bool unwinds;		/* so the machine needs all that is known of the code */
	const char *given_file; /* see jit_watch_give_file() */
	/* Is told of the addresses that copied code seems to call. */
	void (*calls)(void *context, struct process *process, uint64_t target);
	void *context;
};

struct follower;

struct follower *follower_create(const struct follower_setup *setup);
void follower_destroy(struct follower *follower);

/* Takes each record but the samples, after the machine has. */
void follower_see(struct follower *follower, const struct perf_record *record);

/* Starts on a process that was running before we began. It does nothing the second time. */
void follower_adopt(struct follower *follower, struct process *process);

/*
 * An address in generated code that a sample, or one of its callers, has hit. Its bytes are copied
 * if `tid` is a thread to read them through, rather than 0.
 */
void follower_sampled(struct follower *follower, struct process *process, pid_t tid,
		      uint64_t address);

/* What the unwinder took for the method of an interpreter's frame. */
void follower_interpreted(struct follower *follower, struct process *process, uint64_t method);

/* Has the runtime asked for the thread's full name, if the kernel may have cut it. */
void follower_thread_sampled(struct follower *follower, const struct thread *thread);

/* Whether any origin is at work on the process. */
bool follower_expects_names(const struct follower *follower, const struct process *process);

/* The process's view of the machine, or the best guess at it, for process_view_destroy(). */
struct process_view *follower_view(const struct follower *follower, const struct process *process);

/* Reads new names, then copies. */
void follower_step(struct follower *follower, bool last);

/* Lets go of the processes that have ended; with `last`, of all. */
void follower_end_step(struct follower *follower, bool last);

/* Frees what it holds of code that has been replaced or unmapped, where that is worth the time. */
void follower_forget_dead_code(struct follower *follower);
