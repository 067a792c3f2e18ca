/* A file, or a file that is packed into another. It is read piece by piece. */
#pragma once

#include "base/cursor.h"

#include <glib.h>

enum {
	/* The most that is read or inflated in one piece, which one turn has time for. */
	LARGEST_PIECE = 64 << 20
};

struct file_part {
	int fd; /* borrowed */
	uint64_t offset;
	uint64_t size;
	GBytes *content; /* if set, this is read in place of the file; borrowed too */
};

/* A whole file. It is empty if its size cannot be found. */
struct file_part file_part_of(int fd);

/* NULL unless all of the range is there, and it is no larger than LARGEST_PIECE. */
GBytes *file_part_read(const struct file_part *part, uint64_t offset, uint64_t size);

/* Inflates a raw deflate stream. NULL unless it gives exactly `size` bytes. */
GBytes *inflate_piece(struct cursor deflated, uint64_t size);

/* Where `bytes` is NULL, the cursor is empty. */
struct cursor cursor_over_bytes(GBytes *bytes);
