/*
 * The value of --time: spans with spaces between them. A span is "START,END" in seconds, where
 * either may be empty, or a part of the recording: "10%-20%", "10%/2" (the second tenth) or "10%".
 */
#pragma once

#include "perfdata/meta.h"

struct time_span {
	uint64_t first;
	uint64_t last;
};

GArray *time_spans_parse(const char *text, const struct perf_meta *meta, GError **error);
bool time_spans_hold(const GArray *spans, uint64_t time);
