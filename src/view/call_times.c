#include "view/call_times.h"

#include "base/clock.h"
#include "base/compare.h"
#include "base/json.h"

#include <inttypes.h>

enum {
	BAR_WIDTH = 46,
	LAST_BUCKET = DURATION_BUCKETS - 1,
};

static uint64_t mean_of(const struct call_times *times)
{
	return times->calls ? times->total / times->calls : 0;
}

static double microseconds(uint64_t time)
{
	return (double)time / MICROSECOND;
}

static uint64_t bucket_start(unsigned bucket)
{
	return (UINT64_C(1) << bucket) / 2;
}

/* As in perf, each unit stands for 1024 of the one below. */
static void print_range(struct out *out, unsigned bucket, uint64_t unit)
{
	static const char *const units[] = { "ns", "us", "ms", " s" };
	unsigned step = bucket ? (bucket - 1) / 10 : 0;

	out_printf(out, "  %4" PRIu64 " - ", bucket_start(bucket) >> 10 * step);
	if (bucket == LAST_BUCKET)
		out_string(out, "... ");
	else
		out_printf(out, "%-4" PRIu64, bucket_start(bucket + 1) >> 10 * step);
	out_printf(out, " %s", units[step + (unit == MICROSECOND)]);
}

void call_histogram_print(struct out *out, const struct call_histogram *histogram)
{
	const struct call_times *all = &histogram->all;

	out_printf(out, "#   DURATION     |      COUNT | %-*s |\n", BAR_WIDTH, "GRAPH");
	for (unsigned bucket = 0; bucket < DURATION_BUCKETS; bucket++) {
		uint64_t count = histogram->buckets[bucket];
		size_t bar = count ? count * BAR_WIDTH / all->calls : 0;

		print_range(out, bucket, histogram->unit);
		out_printf(out, " | %10" PRIu64 " | ", count);
		out_repeat(out, '#', bar);
		out_repeat(out, ' ', BAR_WIDTH - bar);
		out_string(out, " |\n");
	}
	out_printf(out,
		   "\n# %" PRIu64 " calls: total %.3f us, min %.3f us, avg %.3f us, max %.3f us\n",
		   all->calls, microseconds(all->total), microseconds(all->shortest),
		   microseconds(mean_of(all)), microseconds(all->longest));
}

static void json_call_times(struct json *json, const struct call_times *times)
{
	json_uint(json, "calls", times->calls);
	json_time(json, "total", times->total);
	json_time(json, "min", times->calls ? times->shortest : TIME_NEVER);
	json_time(json, "mean", times->calls ? mean_of(times) : TIME_NEVER);
	json_time(json, "max", times->calls ? times->longest : TIME_NEVER);
}

void call_histogram_print_json(struct out *out, const struct call_histogram *histogram,
			       uint64_t lost)
{
	struct json json = { out };

	json_object_begin(&json, NULL);
	json_call_times(&json, &histogram->all);
	json_array_begin(&json, "buckets");
	for (unsigned bucket = 0; bucket < DURATION_BUCKETS; bucket++) {
		json_object_begin(&json, NULL);
		json_time(&json, "from", bucket_start(bucket) * histogram->unit);
		json_time(&json, "to",
			  bucket == LAST_BUCKET ? TIME_NEVER
						: bucket_start(bucket + 1) * histogram->unit);
		json_uint(&json, "calls", histogram->buckets[bucket]);
		json_object_end(&json);
	}
	json_array_end(&json);
	json_uint(&json, "lost", lost);
	json_object_end(&json);
}

static int by_name(const struct call_times *a, const struct call_times *b)
{
	return strcmp(a->name, b->name);
}

static int by_total(const struct call_times *a, const struct call_times *b)
{
	return compare_u64(b->total, a->total) ?: by_name(a, b);
}

static int by_mean(const struct call_times *a, const struct call_times *b)
{
	return compare_u64(mean_of(b), mean_of(a)) ?: by_name(a, b);
}

static int by_longest(const struct call_times *a, const struct call_times *b)
{
	return compare_u64(b->longest, a->longest) ?: by_name(a, b);
}

static int by_calls(const struct call_times *a, const struct call_times *b)
{
	return compare_u64(b->calls, a->calls) ?: by_name(a, b);
}

GCompareFunc call_times_order(const char *key)
{
	static const struct {
		const char *key;
		int (*compare)(const struct call_times *a, const struct call_times *b);
	} orders[] = {
		{ "total", by_total }, { "avg", by_mean },  { "max", by_longest },
		{ "count", by_calls }, { "name", by_name },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
		if (strcmp(orders[i].key, key) == 0)
			return (GCompareFunc)orders[i].compare;
	}
	return NULL;
}

void call_table_print(struct out *out, const GArray *rows)
{
	out_string(out, "# Total (us)   Avg (us)   Max (us)      Count   Function\n");
	for (guint i = 0; i < rows->len; i++) {
		const struct call_times *row = &g_array_index(rows, struct call_times, i);

		out_printf(out, "%12.3f %10.3f %10.3f %10" PRIu64 "   ", microseconds(row->total),
			   microseconds(mean_of(row)), microseconds(row->longest), row->calls);
		out_text(out, row->name);
		out_char(out, '\n');
	}
}

void call_table_print_json(struct out *out, const GArray *rows, uint64_t lost)
{
	struct json json = { out };

	json_object_begin(&json, NULL);
	json_array_begin(&json, "functions");
	for (guint i = 0; i < rows->len; i++) {
		const struct call_times *row = &g_array_index(rows, struct call_times, i);

		json_object_begin(&json, NULL);
		json_string(&json, "function", row->name);
		json_call_times(&json, row);
		json_object_end(&json);
	}
	json_array_end(&json);
	json_uint(&json, "lost", lost);
	json_object_end(&json);
}
