/* The page of a comparison: a flame graph coloured by change, and the table. */
#pragma once

#include "base/out.h"
#include "profile/comparison.h"

void diff_html_write(struct out *out, const struct comparison *comparison);
