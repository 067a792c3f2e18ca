/* The source lines in a jitdump's debug records, whose writers take some liberties. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "code/sighting.h"

#include <glib.h>

/* What is known of a dump's writer. */
struct jitdump_writer {
	bool is_v8;
	bool has_true_addresses; /* as one of its debug records has shown */
};

/*
 * Fills `lines`, an array of struct code_line, from the body of a debug record, if that is about
 * this code. Their files point into the record or the arena.
 */
void jitdump_lines_parse(struct cursor record, const struct sighting *code,
			 struct jitdump_writer *writer, GArray *lines, struct arena *arena);
