/* A file that a command writes its result to. */
#pragma once

#include "base/out.h"

/* Fails where writing to `path` would destroy the recording, which is perf.data if NULL. */
bool result_file_check(const char *path, const char *recording, GError **error);

/* Creates or replaces the file with what write() gives. One that is left incomplete is removed. */
bool result_file_write(const char *path, void (*write)(struct out *out, void *context),
		       void *context, GError **error);
