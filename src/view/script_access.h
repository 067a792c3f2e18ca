/* The fields of script that describe a sampled load or store. */
#pragma once

#include "base/out.h"
#include "perfdata/record.h"

/* What stands before the code's address. The column of sources grows to the widest so far. */
void script_print_access(struct out *out, const struct perf_sample *sample, unsigned fields,
			 size_t *source_width);

/* What stands after it. */
void script_print_pages(struct out *out, const struct perf_sample *sample, unsigned fields);
