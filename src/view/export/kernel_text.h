/* The kernel's instructions without its addresses, which would tell where KASLR has put it. */
#pragma once

#include "annotate/listing.h"

/*
 * For g_free(): the row's text with an ellipsis for each number that could be an address or a part
 * of one. A target that has a name keeps only its symbol and offset.
 */
char *kernel_text_of(const struct listing_row *row);
