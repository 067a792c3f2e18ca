/*
 * The symbols that a library in a running process exports. They are read from the process's memory,
 * so they are right also when the library's file has since been replaced or deleted.
 */
#pragma once

#include "base/error.h"
#include "base/scoped.h"

#include <stdint.h>
#include <sys/types.h>

struct exports;

/* `address` is anywhere in the library. This may fail while the library is still being loaded. */
struct exports *exports_read(pid_t pid, uint64_t address, GError **error);
void exports_destroy(struct exports *exports);
DEFINE_SCOPED(exports, exports_destroy)

/* The symbol's address in the process, or 0. */
uint64_t exports_find(const struct exports *exports, const char *name);
