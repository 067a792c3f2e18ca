/* Files that describe generated code by themselves: perf maps, jitdumps and .NET traces. */
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "code/timeline.h"

enum code_file {
	CODE_FILE_MAP,
	CODE_FILE_JITDUMP,
};

/* The pid in a name such as "/tmp/perf-123.map" or "jit-123.dump", or 0. */
int32_t code_file_pid(const char *path);

/* Whether a file that the user named, or NULL, is of this kind and not for another process. */
bool code_file_applies(const char *path, int32_t own_pid, enum code_file kind);

/*
 * Reads one of them, whatever its name, and gives its bodies. Their pid is 0 where nothing tells
 * it. Fails with ERROR_UNSUPPORTED for a file of another kind. Damage past the start is a notice.
 */
struct timeline *code_file_read(const char *path, struct notices *notices, GError **error);
