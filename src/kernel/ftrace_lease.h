/*
 * The use of a tracer for one run, given back whatever happens to us.
 *
 * A lease is on a private tracefs instance, which is removed at the end, or on the top level, whose
 * settings are journalled and put back. A guard process does that if we are killed. If both are,
 * the next lease does: an instance or journal that nobody holds a lock on is a dead run's.
 *
 * From ftrace_lease_create() to ftrace_lease_settle() other runs wait, so that a private lease can
 * borrow a setting that the kernel shares between instances.
 */
#pragma once

#include "base/notices.h"
#include "kernel/ftrace_journal.h"

struct ftrace_lease;

/* Checks that the kernel has the function tracer and lets us use it. Changes nothing. */
bool ftrace_check_access(int tracefs, GError **error);

/*
 * Private unless `needs_top`, or the kernel has `tracer` only at the top level. That is refused
 * where it is in use. It forks, so call it before starting threads.
 */
struct ftrace_lease *ftrace_lease_create(int tracefs, const char *tracer, bool needs_top,
					 struct notices *notices, GError **error);

/* Close the instance's files first. The lease is freed also on failure. */
bool ftrace_lease_return(struct ftrace_lease *lease, GError **error);

struct tracefs_instance *ftrace_lease_instance(const struct ftrace_lease *lease);
bool ftrace_lease_is_private(const struct ftrace_lease *lease);

/* Call it before changing a setting of the leased instance. */
bool ftrace_lease_keep(struct ftrace_lease *lease, const char *file, GError **error);

/* The same for a setting whose change may show at the top level although the lease is private. */
bool ftrace_lease_borrow(struct ftrace_lease *lease, const char *file, GError **error);

/* Once the tracer is installed: puts back what was borrowed, and lets other runs start. */
bool ftrace_lease_settle(struct ftrace_lease *lease, GError **error);
