/*
 * Asking node for a perf map.
 *
 * V8 opens a log file in the working directory along with the map, and writes the log to standard
 * output where it cannot. Only node's own command line can send the log elsewhere, but flags there
 * show in process.execArgv, and a worker that is given those refuses them. So NODE_OPTIONS is used
 * where the working directory can be written, and the log is removed at once. Elsewhere the flags
 * go on the command line: the workload's, or that of a stand-in for `node` at the front of the
 * PATH, which is this program under that name.
 */
#pragma once

#include "process/handle.h"
#include "runtime/launch.h"

#include <stdbool.h>

void node_prepare(struct jit_launch *launch);

/* Whether a program's path or name is node's. */
bool node_is_named(const char *path);

/* Does the stand-in's work: execs the real node, with our flags. Returns only on failure. */
void node_stand_in(char **argv);

/* What the user asked of V8, as opposed to us. */
struct node_wishes {
	bool map;
	bool log;
	bool log_is_hidden; /* by our flags */
	bool snapshot;	    /* which works only with the V8 flags that it was built with */
};

/* Adds what these arguments and this environment say. Either may be NULL. */
void node_wishes_add(struct node_wishes *wishes, char **argv, char **envp);

/*
 * Adds what a process was started with, as the launch or the stand-in saw it. By the time we look,
 * it may have ended, or written its title over its arguments.
 */
void node_wishes_recall(struct node_wishes *wishes, const struct jit_launch *launch,
			const struct process_handle *handle);
