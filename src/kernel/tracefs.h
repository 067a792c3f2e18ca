/*
 * The kernel's tracing file system. Where it is not mounted we mount it on no folder at all: only
 * our descriptor reaches it, and it goes when that is closed.
 */
#pragma once

#include "base/error.h"

/* A descriptor of its top folder, or -1. The error names the cause and the cure. */
int tracefs_open(GError **error);

/* Where it is mounted for all to see, for g_free(); or NULL. */
char *tracefs_mount_point(void);

/* Whether our pids are the ones that tracefs and tracepoints use. */
bool in_first_pid_namespace(void);

/* A whole file, as read_all() gives it. `size` may be NULL. NULL with errno on failure. */
char *tracefs_read(int folder, size_t *size, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The names of the folders in `path` that match a glob, in order. */
char **tracefs_subfolders(int tracefs, const char *path, const char *pattern);

/* The tracepoints that match "system:event", in order. Both halves may have wildcards. */
char **tracefs_tracepoints(int tracefs, const char *pattern);

/* A file, such as "id" or "format", of the tracepoint "system:event". */
char *tracefs_tracepoint_file(int tracefs, const char *tracepoint, const char *file);
