/*
 * After the lines of its code, a body from a script may have entries that describe the script.
 * Their offsets lie beyond all code, so the lookup of an address never finds them.
 */
#pragma once

#include "code/sighting.h"

/* `column` is the length of `file` as the runtime compiled it, in UTF-16 code units. */
#define MARK_SCRIPT_LENGTH (NO_POSITION - 2)
/* Where the function `inlined` begins. It is given only where its name has no column. */
#define MARK_INLINED_START (NO_POSITION - 1)
/* Where the body's own function begins. It is the last entry, and is approximate. */
#define MARK_START NO_POSITION

/* The entry with MARK_START, or NULL. */
static inline const struct code_line *details_start(const struct code_details *details)
{
	uint32_t count = details->line_count;

	return count && details->lines[count - 1].offset == MARK_START ? &details->lines[count - 1]
								       : NULL;
}
