/*
 * Opens events on every thread of running processes, once each, although the processes go on
 * starting threads meanwhile.
 */
#pragma once

#include "base/error.h"
#include "base/notices.h"

#include <sys/types.h>

struct attach_request {
	const GArray *pids; /* of pid_t */
	bool inherit;	    /* whether the events pass to new threads */
	/*
	 * Opens the events on one thread, and returns an array that closes them when it is freed.
	 * A thread that has exited is no failure.
	 */
	GArray *(*open)(void *context, pid_t pid, pid_t tid, GError **error);
	void *context;
	struct notices *notices;
};

/* Adds to `kept` those arrays from `open` that together cover each thread once. */
bool attach_to_threads(const struct attach_request *request, GPtrArray *kept, GError **error);
