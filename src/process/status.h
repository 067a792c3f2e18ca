/* What /proc says about processes and their threads. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct process_status {
	pid_t pid;     /* the process, also where a thread was asked about */
	pid_t own_pid; /* the same in its innermost pid namespace */
	pid_t parent;
	uid_t uid; /* the one that its files get */
	bool exited;
};

/* Fails with ERROR_MISSING where there is no such process or thread. */
bool process_status_read(pid_t tid, struct process_status *status, GError **error);

/* Whether a thread exists and is not a zombie. */
bool thread_is_running(pid_t tid);

/* Whether any thread of a process is running. */
bool process_is_running(pid_t pid);

/*
 * A thread by which to reach a process's memory and files. That is `pid`, unless the first thread
 * has ended before the others.
 */
pid_t process_living_thread(pid_t pid);

/* Its start, in clock ticks since boot, or 0. */
uint64_t process_start_ticks(pid_t pid);

/* Whether a thread is on a CPU, or waits for nothing but one. */
bool thread_is_runnable(pid_t pid, pid_t tid);

/* The CPU time of a thread, in clock ticks; -1 if it sleeps, is stopped or has gone. */
int64_t thread_busy_ticks(pid_t pid, pid_t tid);

/* How far a clock of its time namespace is ahead of the kernel's own, modulo 2^64. */
uint64_t process_clock_offset(pid_t pid, clockid_t clock);

/* A thread's id as its process sees it, in its innermost pid namespace. */
pid_t thread_own_id(pid_t tid);

/* A thread's name, or NULL. */
char *thread_name(pid_t tid);

/* Arrays of pid_t. They are empty where /proc cannot be read. */
GArray *process_list(void);
GArray *process_threads(pid_t pid);

/* The arguments and the environment that it was started with, or NULL. */
char **process_arguments(pid_t pid);
char **process_environment(pid_t pid);

/* The target of /proc/PID/NAME, such as "exe" or "cwd", or NULL. */
char *process_link(pid_t pid, const char *name);
