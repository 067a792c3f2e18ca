/* The figure that `stat` derives for a count: a rate, or a ratio to another count. */
#pragma once

#include "view/counts.h"

struct metric {
	double value;
	int decimals;
	const char *unit; /* NULL where there is no figure */
	bool percent;
};

struct metric count_metric(const struct count_table *table, const struct count_row *row);

/* Whether the event counts nanoseconds that are shown as milliseconds. */
bool event_is_clock(const struct event *event);
