/* A .nettrace file that the user names, as dotnet-trace writes one. */
#pragma once

#include "runtime/runtime.h"

/* See code_file_read(). */
struct timeline *dotnet_trace_read(int fd, const char *path, struct notices *notices,
				   GError **error);
