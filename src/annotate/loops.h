/* Finds the loops of a listing, and draws them. */
#pragma once

#include "annotate/listing.h"

/* Sets `loops` and `lanes`. */
void loops_find(struct listing *listing);

/* Appends the arrows that pass a row: `lanes` columns and two more, or nothing without loops. */
void loops_draw(const struct listing *listing, size_t row, bool unicode, GString *to);

/* The same for a line of text that stands just before a row. */
void loops_draw_before(const struct listing *listing, size_t row, bool unicode, GString *to);
