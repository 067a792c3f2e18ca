/* Finds V8's block of builtins, and their places and names, in a file that need have no symbols. */
#pragma once

#include "remote/reader.h"

struct v8_builtin {
	uint32_t offset; /* in the block */
	uint32_t size;
	char *symbol;
};

struct builtin_table {
	uint64_t block; /* in the file's own mapping */
	uint32_t block_size;
	GArray *builtins; /* of struct v8_builtin, by number */
};

/* After success, `builtins` is for g_array_unref(). */
bool builtin_table_read(struct builtin_table *table, struct remote_reader *reader, uint64_t header);
