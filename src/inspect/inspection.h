/*
 * The code bodies of a running process, with their bytes. The process may be this one. It is never
 * stopped, and no perf event is needed. One thread at a time may use a struct inspection.
 */
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "code/bodies.h"
#include "inspect/native_functions.h"

#include <sys/types.h>

struct inspection;

enum refresh_depth {
	REFRESH_QUICK,	  /* takes what has come, within milliseconds; call it again soon */
	REFRESH_COMPLETE, /* waits until every runtime has told all, for some seconds at most */
	REFRESH_LAST,	  /* the same, and no refresh will follow, so nothing is set up for one */
};

struct inspection_options {
	struct notices *notices; /* or NULL */
	const char *given_file;	 /* one more perf map or jitdump, or NULL */
	uint64_t *next_id;	 /* see timeline_create() */
};

/*
 * Knows no bodies until the first refresh. Fails with ERROR_MISSING where there is no such
 * process, and with ERROR_DENIED where we may not see its mappings. `pid` may be a thread's.
 */
struct inspection *inspection_open(pid_t pid, const struct inspection_options *options,
				   GError **error);

/*
 * The kernel in place of a process, with KERNEL_PID: its bodies are the eBPF programs, and its ELF
 * functions those of kallsyms. A refresh takes root.
 */
struct inspection *inspection_open_kernel(const struct inspection_options *options);

/* Leaves the process as it was found. */
void inspection_destroy(struct inspection *inspection);
DEFINE_SCOPED(inspection, inspection_destroy)

pid_t inspection_pid(const struct inspection *inspection);

/* After a refresh: see jit_watch_runtime(). */
const char *inspection_runtime(const struct inspection *inspection);

/* Fails with ERROR_MISSING once the process has exited; the bodies that are known remain. */
bool inspection_refresh(struct inspection *inspection, enum refresh_depth depth, GError **error);

/* Reads the lines and inlined functions that a runtime otherwise gives only for sampled code. */
void inspection_read_lines(struct inspection *inspection);

/* The bodies that existed at the last refresh, by address. They last as long as `inspection`. */
GPtrArray *inspection_bodies(struct inspection *inspection);

/* The one of those that holds an address, or NULL. */
const struct code_body *inspection_find(struct inspection *inspection, uint64_t address);

/* All that has been learnt, bodies that have gone too. */
struct timeline *inspection_timeline(struct inspection *inspection);

/* Its ELF functions, by the mappings at the time of the first call. */
struct native_functions *inspection_natives(struct inspection *inspection);

/* "name" or "name+0x1c" for an address in a body or an ELF function, for g_free(); else NULL. */
char *inspection_describe(struct inspection *inspection, uint64_t address);

/* The executable mapping that held an address at the last refresh, or NULL. */
const struct process_mapping *inspection_mapping(const struct inspection *inspection,
						 uint64_t address);

/* A copy of its memory as it is now, for g_free(). */
uint8_t *inspection_read(const struct inspection *inspection, uint64_t address, size_t size,
			 GError **error);
