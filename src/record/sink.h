/* Where a recorder's results go: into a file, or straight to top. */
#pragma once

#include "perfdata/note.h"

/* What it is passed is valid only during the call. */
struct record_sink {
	/* In time order, but for the microseconds that lie between the draining of two rings. */
	void (*record)(void *context, const struct perf_record *record);
	/* The names for a sample's code come after the sample, usually within the same round. */
	void (*note)(void *context, enum note_kind kind, const void *payload, size_t size);
	void *context;
};
