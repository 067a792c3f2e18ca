/* What `stat` prints, in perf's three forms: a table, separated values and JSON lines. */
#pragma once

#include "base/out.h"
#include "kernel/counters.h"

/* The mean of some runs, and how sure it is. A zeroed struct has none. */
struct average {
	unsigned count;
	double mean;
	double squares; /* of the deviations, summed */
};

void average_add(struct average *average, double value);

struct count_row {
	const struct event *event;
	int cpu; /* -1 for all */
	bool supported;
	struct average value; /* before the event's own scale */
	struct average enabled;
	struct average running;
};

struct count_table {
	GArray *rows;		/* of struct count_row */
	struct average elapsed; /* nanoseconds, here and below */
	bool has_cpu_times;
	uint64_t user_time;
	uint64_t system_time;
};

struct count_style {
	const char *separator; /* or NULL */
	bool json;
	bool big_numbers; /* grouped as the locale has it */
};

/* `subject` completes "Performance counter stats for". */
void counts_print(struct out *out, const struct count_style *style, const struct count_table *table,
		  const char *subject);

/* The counts of interval `number`, from 0, which ended `time` after the start. */
void counts_print_interval(struct out *out, const struct count_style *style,
			   const struct count_table *table, uint64_t number, uint64_t time);
