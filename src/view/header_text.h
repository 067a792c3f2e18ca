/* What a recording says about its machine and its run, as comment lines. */
#pragma once

#include "base/out.h"
#include "perfdata/meta.h"

void header_print(struct out *out, const struct perf_meta *meta);
