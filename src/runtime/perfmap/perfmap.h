/* Perf maps: lines of a hexadecimal address, a hexadecimal size and a name. */
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "code/sighting.h"

/* Takes a map in pieces of any size. A zeroed struct with a sink is ready. */
struct perfmap_parser {
	const struct sighting_sink *sink;
	/* The dates for the lines that come next; see struct sighting. */
	uint64_t absent;
	uint64_t seen;
	uint64_t lines;
	uint64_t skipped;
	uint64_t first_skipped; /* its line number */
	GString *partial;
	bool after_cr; /* the last piece ended with a CR, to which an LF may belong */
};

/* Reports each whole line. It overwrites the ends of the lines in `text`. */
void perfmap_parser_feed(struct perfmap_parser *parser, char *text, size_t size);

/*
 * Takes a last line that has no newline, warns of skipped lines, and frees what the parser holds.
 */
void perfmap_parser_finish(struct perfmap_parser *parser, const char *path,
			   struct notices *notices);

/* Reads a whole map that has no dates. Fails only where the file cannot be read. */
bool perfmap_read(int fd, const char *path, const struct sighting_sink *sink,
		  struct notices *notices, GError **error);

/* "/tmp/perf-PID.map" */
char *perfmap_path(int own_pid);
