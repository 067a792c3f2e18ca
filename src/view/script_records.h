/* The records other than samples that script can show: threads, mappings, switches and losses. */
#pragma once

#include "base/json.h"
#include "perfdata/record.h"

struct shown_records {
	bool tasks;
	bool mappings;
	bool switches;
	bool losses;
};

/* A record that is shown, taken apart. */
struct side_record {
	const struct perf_record *record;
	struct perf_sample trailer; /* its event, time and CPU, and the thread that was running */
	/* The thread that it is about. */
	int32_t pid;
	int32_t tid;
	union {
		struct comm_record comm;
		struct task_record task;
		struct mmap_record mmap;
		struct {
			int32_t pid, tid;
		} other; /* the other side of a switch of a whole CPU */
		uint64_t lost;
	};
};

/* False for a record that is not among the shown, or is malformed. */
bool side_record_parse(const struct perf_record *record, const struct shown_records *shown,
		       struct side_record *side);

/* The rest of its line, as perf has it: "PERF_RECORD_EXIT(7:7):(1:1)". */
void side_record_print(struct out *out, const struct side_record *side);

/* "comm", "fork", "exit", "mmap", "switch" or "lost". */
const char *side_record_type(const struct side_record *side);

/* The members that are particular to its type. */
void side_record_json(struct json *json, const struct side_record *side);
