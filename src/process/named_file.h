/* Files whose paths a process has only told us, so that they may be anybody's secrets. */
#pragma once

#include "process/handle.h"

/*
 * Opens a file that belongs to the process's user, that everyone may read, or that the process has
 * mapped. Gives -1 on failure, with ERROR_DENIED for any other file.
 */
int process_open_named_file(const struct process_handle *handle, const char *path, GError **error);
