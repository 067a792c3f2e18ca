/*
 * Single reads of another process's memory, whose size the caller chooses. Whatever follows the
 * process's own pointers uses remote/reader.h, which has a budget.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

#define YAMA_SCOPE_PATH "/proc/sys/kernel/yama/ptrace_scope"

/*
 * Gives the number of bytes read, which is short where the mapping ends, or -1 with errno: EFAULT
 * for an unmapped address, ESRCH for a process that has gone, EPERM for one that we may not read.
 */
ssize_t process_read_some(pid_t pid, uint64_t address, void *buffer, size_t size);

/* The same through one thread, which fails with ESRCH once that thread has exited. */
ssize_t thread_read_some(pid_t tid, uint64_t address, void *buffer, size_t size);

/* All or nothing. The error names the cause, and for a refusal the cure. */
bool process_read(pid_t pid, uint64_t address, void *buffer, size_t size, GError **error);

/* What the user can do where the kernel refuses us a process's memory. */
const char *process_read_cure(void);
