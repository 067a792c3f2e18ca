/* The page of a comparison: a flame graph coloured by change, and the table. */
#pragma once

#include "view/diff.h"

void diff_html_write(struct out *out, const struct comparison *comparison,
		     const struct diff_style *style);
