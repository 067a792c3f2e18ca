/* The formats of tracepoints, as they travel in a recording: perf's "tracing data". */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct tep_handle;

/* libtraceevent follows the 16-bit offsets and lengths in a record without checking them. */
enum {
	TRACE_RECORD_REACH = 4 << 16
};

/* For the tracepoints among an array of struct event, from the running kernel. */
GByteArray *tracing_data_pack(const GPtrArray *events, GError **error);

/* Adds the formats, and the kernel's constant strings, to `formats`. False where it is damaged. */
bool tracing_data_parse(struct cursor data, struct tep_handle *formats);
