/* A source map (ECMA-426): where each piece of a generated script comes from. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/scoped.h"

#include <stdint.h>

/* Both count from 0, and columns are in UTF-16 code units. */
struct text_place {
	uint32_t line;
	uint32_t column;
};

struct original_file {
	const char *path;    /* or a URL that is no file's, such as webpack://app/a.ts */
	const char *content; /* or NULL */
	GPtrArray *lines;    /* their starts in that, once they are needed */
};

/* It holds up to the next one, or to the end of its line. */
struct segment {
	struct text_place generated;
	struct text_place original;
	struct original_file *file; /* NULL where the code comes from no file */
	const char *name;	    /* what the word at this place was called, or NULL */
};

struct source_map {
	GArray *segments; /* by their generated places */
	GPtrArray *files;
	size_t path_bytes; /* of all of them */
	struct arena arena;
};

/* Relative paths in it start at `folder`, which is absolute. */
struct source_map *source_map_parse(const char *text, size_t size, const char *folder,
				    GError **error);
void source_map_destroy(struct source_map *map);
DEFINE_SCOPED(source_map, source_map_destroy)

/* The segment that has a place, or NULL where that comes from no file. */
const struct segment *source_map_find(const struct source_map *map, struct text_place place);

/* The first segment of a line, if all of that line comes from one original line; or NULL. */
const struct segment *source_map_find_line(const struct source_map *map, uint32_t line);

/* A line of a file's content, which does not end with a NUL; or NULL. */
const char *original_file_line(struct original_file *file, uint32_t line, size_t *length);

/* The absolute path that a URL stands for, for g_free(); or NULL where it is not that of a file. */
char *path_of_url(const char *url, const char *folder);
