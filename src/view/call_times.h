/* The results of `ftrace latency` and `ftrace profile`, in perf's layout or as JSON. */
#pragma once

#include "kernel/ftrace_times.h"

void call_histogram_print(struct out *out, const struct call_histogram *histogram);
void call_histogram_print_json(struct out *out, const struct call_histogram *histogram,
			       uint64_t lost);

/* Compares two struct call_times by total, avg, max, count or name; NULL for another key. */
GCompareFunc call_times_order(const char *key);

/* `rows` holds struct call_times with names. */
void call_table_print(struct out *out, const GArray *rows);
void call_table_print_json(struct out *out, const GArray *rows, uint64_t lost);
