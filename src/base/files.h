/* Small file helpers that survive short reads, short writes and signals. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* On failure errno says why. */
bool write_all(int fd, const void *data, size_t size);

/* Fewer than `size` bytes only at the end of the file; -1 with errno on failure. */
ssize_t read_at(int fd, void *buffer, size_t size, uint64_t offset);

/* All that is left to read, with a NUL after it. `size` may be NULL. NULL with errno on failure. */
char *read_all(int fd, size_t *size);

/* The same for a path made from a format. It suits /proc and /sys, whose files have no size. */
char *read_file(size_t *size, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The number in a one-line file such as a sysctl, or `fallback` where there is none. */
int64_t read_number(const char *path, int64_t fallback);

/*
 * A new, nameless file to read and write, in the folder for temporary files, or in memory where
 * that folder takes none. -1 with errno on failure.
 */
int open_scratch_file(void);

/* Opens a regular file to read. Never waits on a FIFO or a device. -1 on failure. */
int open_regular(const char *path, GError **error);
