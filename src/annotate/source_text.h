/* Reads the text of a listing's source lines from the files that they name. */
#pragma once

#include "annotate/listing.h"

/*
 * Gives each row that has a file and a line, but no text yet, its text where that can be found.
 * `details` are those of the listing's body, or NULL.
 */
void listing_add_source_text(struct listing *listing, const struct dso *dso,
			     const struct code_details *details);
