/*
 * A command that we launch. It is forked at once, under the name perf-exec, and waits there until
 * workload_start(), so that events can be set on its pid before its first instruction. It shares
 * our terminal and process group, so Ctrl-C reaches it directly.
 */
#pragma once

#include "base/error.h"
#include "base/scoped.h"

#include <sys/types.h>

struct workload {
	pid_t pid;
	bool started;
	bool exited;
	int status; /* once it has exited: as a shell gives it, 128 + N for signal N */
	char *name;
	int gate;
};

/*
 * `envp` may be NULL for our own environment. Fails where the command is not found or may not be
 * run. Call it before blocking signals, raising limits or starting threads: it inherits ours.
 */
struct workload *workload_create(char *const *argv, char *const *envp, GError **error);

/* A workload that never started is ended here. One that still runs is left running. */
void workload_destroy(struct workload *workload);
DEFINE_SCOPED(workload, workload_destroy)

/* Lets it exec, and returns once it has. */
bool workload_start(struct workload *workload, GError **error);

/*
 * Whether it has exited; with `block`, waits for that. Also reaps its orphans, which become our
 * children so that Yama lets us read them.
 */
bool workload_reap(struct workload *workload, bool block);

void workload_signal(const struct workload *workload, int number);
