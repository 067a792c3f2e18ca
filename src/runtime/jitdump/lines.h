/* The source lines in a jitdump's debug records, whose writers take some liberties. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "code/sighting.h"

#include <glib.h>

/*
 * Fills `lines`, an array of struct code_line, from the body of a debug record, if that is about
 * this code. Their files point into the record or the arena.
 */
void jitdump_lines_parse(struct cursor record, const struct sighting *code, bool from_v8,
			 GArray *lines, struct arena *arena);
