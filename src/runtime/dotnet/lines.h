/* Works out the lines and the inlined methods of one body. */
#pragma once

#include "code/sighting.h"
#include "remote/reader.h"
#include "runtime/dotnet/code_map.h"
#include "runtime/dotnet/inlinees.h"

struct line_sources {
	struct modules *modules;
	struct inlinees *inlinees;
	struct remote_reader *reader; /* of the process */
};

/*
 * Reports a sighting again with what its map says, which this may change. Without rich debug
 * information, an optimised body is marked as including inlined code.
 */
void lines_report(const struct line_sources *sources, struct sighting sighting,
		  struct definition method, struct code_map *map, const struct sighting_sink *sink);
