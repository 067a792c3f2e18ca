/* The text of a report's cells, for every view that shows rows. All of it is foreign text. */
#pragma once

#include "profile/table.h"

const char *sort_key_title(enum sort_key key);

/* The result may lie in `scratch`. */
const char *row_cell(const struct row *row, enum sort_key key, GString *scratch);

/* A frame in a call graph. */
const char *frame_label(struct routine *routine, bool merge_tiers, GString *scratch);
