/* A file that a command writes its result to. It never takes the place of a recording. */
#pragma once

#include "base/out.h"

#include <sys/types.h>

/* The mode for what is made from a recording, which is "-" for standard input or NULL for
 * perf.data. */
mode_t result_file_mode(const char *recording);

/* Creates or replaces the file with what write() gives. On failure an earlier file stays whole. */
bool result_file_write(const char *path, mode_t mode, void (*write)(struct out *out, void *context),
		       void *context, GError **error);

/* For a result that is written bit by bit: opens the file to add to its end. -1 on failure. */
int result_file_open(const char *path, GError **error);

/*
 * Whether a path stands for a descriptor of ours, as /dev/stdout does. Its file is only added to.
 */
bool result_file_is_descriptor(const char *path);
