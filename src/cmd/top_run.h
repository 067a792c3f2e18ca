/* Runs `top`: a recorder, a refresh at each interval, and a handle of the result. */
#pragma once

#include "cmd/command.h"
#include "top/monitor.h"
#include "view/listing_text.h"
#include "view/report_text.h"

struct top_settings {
	struct recorder_options recorder;
	struct monitor_options monitor;
	struct filter_options filter;
	struct table_options table;
	struct report_style style;
	struct listing_style listing;
	double delay;	     /* in seconds */
	uint64_t iterations; /* or 0 */
	bool zero;
	bool stdio;
	enum switch_state tui;
	enum switch_state children;
};

/* Stands for no -E in `style.row_limit`. */
#define ROWS_UNSET UINT64_MAX

bool top_run(const struct top_settings *settings, struct invocation *call, GError **error);
