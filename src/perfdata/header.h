/* The parts of a recording around its records, and the records that stand in for them in a pipe. */
#pragma once

#include "perfdata/input.h"
#include "perfdata/record.h"

struct perf_layout {
	bool pipe;
	bool truncated; /* the recorder did not finish, or the file is shorter than it says */
	size_t data_start;
	size_t data_end;
};

/* Reads the header, the events and the features. */
bool perf_header_read(const struct perf_input *input, struct perf_meta *meta,
		      struct perf_layout *layout, GError **error);

/* Takes in what a record says about the recording. `extra` is the data that follows it. */
bool perf_header_absorb(struct perf_meta *meta, const struct perf_record *record,
			struct cursor extra, GByteArray *build_ids, GError **error);
