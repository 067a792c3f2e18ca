/*
 * The code bodies of a running process, with their bytes. The process may be this one. It is never
 * stopped, and no perf event is needed. One thread at a time may use a struct live_code.
 */
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "jit/natives.h"
#include "jit/timeline.h"

#include <sys/types.h>

struct live_code;

enum live_refresh {
	LIVE_QUICK,    /* takes what has come, within milliseconds; call it again soon */
	LIVE_COMPLETE, /* waits until every runtime has told all, for some seconds at most */
	LIVE_LAST,     /* the same, and no refresh will follow, so nothing is set up for one */
};

struct live_options {
	struct notices *notices; /* or NULL */
	const char *given_file;	 /* one more perf map or jitdump, or NULL */
	uint64_t *next_id;	 /* see timeline_create() */
};

/*
 * Knows no bodies until the first refresh. Fails with ERROR_MISSING where there is no such
 * process, and with ERROR_DENIED where we may not see its mappings. `pid` may be a thread's.
 */
struct live_code *live_code_open(pid_t pid, const struct live_options *options, GError **error);

/*
 * The kernel in place of a process, with KERNEL_PID: its bodies are the eBPF programs, and its ELF
 * functions those of kallsyms. A refresh takes root.
 */
struct live_code *live_code_open_kernel(const struct live_options *options);

/* Leaves the process as it was found. */
void live_code_destroy(struct live_code *live);
DEFINE_SCOPED(live_code, live_code_destroy)

pid_t live_code_pid(const struct live_code *live);

/* After a refresh: see jit_watch_runtime(). */
const char *live_code_runtime(const struct live_code *live);

/* Fails with ERROR_MISSING once the process has exited; the bodies that are known remain. */
bool live_code_refresh(struct live_code *live, enum live_refresh depth, GError **error);

/* Reads the lines and inlined functions that a runtime otherwise gives only for sampled code. */
void live_code_read_lines(struct live_code *live);

/* The bodies that existed at the last refresh, by address. They live as long as `live`. */
GPtrArray *live_code_bodies(struct live_code *live);

/* The one of those that holds an address, or NULL. */
const struct code_body *live_code_find(struct live_code *live, uint64_t address);

/* All that has been learnt, bodies that have gone too. */
struct timeline *live_code_timeline(struct live_code *live);

/* Its ELF functions, by the mappings at the time of the first call. */
struct natives *live_code_natives(struct live_code *live);

/* "name" or "name+0x1c" for an address in a body or an ELF function, for g_free(); else NULL. */
char *live_code_describe(struct live_code *live, uint64_t address);

/* The executable mapping that held an address at the last refresh, or NULL. */
const struct process_mapping *live_code_mapping(const struct live_code *live, uint64_t address);

/* A copy of its memory as it is now, for g_free(). */
uint8_t *live_code_read(const struct live_code *live, uint64_t address, size_t size,
			GError **error);
