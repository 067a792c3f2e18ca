#include "view/counts.h"

#include "base/clock.h"
#include "base/json.h"
#include "view/count_metrics.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>

enum {
	VALUE_WIDTH = 18,
	NAME_WIDTH = 32,
	METRIC_WIDTH = 35,
	INTERVALS_TO_A_HEADER = 25,
};

/* A row, ready to print. */
struct line {
	const struct count_row *row;
	uint64_t time;	     /* or TIME_NEVER */
	const char *missing; /* what stands in place of the value, or NULL */
	double value;
	int decimals;
	const char *unit;
	double running_percent;
	struct metric metric;
};

void average_add(struct average *average, double value)
{
	double deviation = value - average->mean;

	average->count++;
	average->mean += deviation / average->count;
	average->squares += deviation * (value - average->mean);
}

static double standard_error(const struct average *average)
{
	return average->count < 2 ? 0
				  : sqrt(average->squares / (average->count - 1) / average->count);
}

static double noise_percent(const struct average *average)
{
	return average->mean > 0 ? 100 * standard_error(average) / average->mean : 0;
}

static const char *unit_of(const struct event *event)
{
	if (event_is_clock(event))
		return "msec";
	return event->tool ? "ns" : event->unit ? event->unit : "";
}

static struct line line_of(const struct count_table *table, const struct count_row *row,
			   uint64_t time)
{
	double scale = event_is_clock(row->event) ? 1.0 / MILLISECOND : row->event->scale;
	struct line line = {
		.row = row,
		.time = time,
		.value = row->value.mean * scale,
		.decimals = scale == floor(scale) ? 0 : 2,
		.unit = unit_of(row->event),
		.running_percent =
			row->enabled.mean > 0 ? 100 * row->running.mean / row->enabled.mean : 100,
		.metric = count_metric(table, row),
	};

	if (!row->supported)
		line.missing = "<not supported>";
	else if (row->running.mean <= 0)
		line.missing = "<not counted>";
	return line;
}

static void print_time(struct out *out, uint64_t time, const char *after)
{
	if (time != TIME_NEVER)
		out_printf(out, "%6" PRIu64 ".%09" PRIu64 "%s", time / SECOND, time % SECOND,
			   after);
}

static void print_metric(struct out *out, const struct metric *metric)
{
	if (!metric->unit)
		out_repeat(out, ' ', METRIC_WIDTH);
	else if (metric->decimals == 3)
		out_printf(out, " # %8.3f %-23s", metric->value, metric->unit);
	else
		out_printf(out, " # %7.2f%c %-23s", metric->value, metric->percent ? '%' : ' ',
			   metric->unit);
}

static void print_text_line(struct out *out, const struct count_style *style,
			    const struct line *line, int unit_width)
{
	scoped_out text;

	out_init(&text, -1);
	print_time(&text, line->time, " ");
	if (line->row->cpu >= 0)
		out_printf(&text, "CPU%-7d ", line->row->cpu);
	if (line->missing)
		out_printf(&text, "%*s", VALUE_WIDTH, line->missing);
	else
		out_printf(&text, style->big_numbers ? "%'*.*f" : "%*.*f", VALUE_WIDTH,
			   line->decimals, line->value);
	out_printf(&text, " %-*s %-*s", unit_width, line->unit, NAME_WIDTH, line->row->event->name);
	print_metric(&text, &line->metric);
	if (noise_percent(&line->row->value) > 0)
		out_printf(&text, "  ( +-%6.2f%% )", noise_percent(&line->row->value));
	if (line->row->running.mean < line->row->enabled.mean)
		out_printf(&text, "  (%.2f%%)", line->running_percent);
	out_char(&text, '\0');
	out_printf(out, "%s\n", g_strchomp(text.data));
}

static void print_separated_line(struct out *out, const char *separator, const struct line *line)
{
	const struct count_row *row = line->row;

	print_time(out, line->time, separator);
	if (row->cpu >= 0)
		out_printf(out, "CPU%d%s", row->cpu, separator);
	if (line->missing)
		out_string(out, line->missing);
	else
		out_printf(out, "%.*f", line->decimals, line->value);
	out_printf(out, "%s%s%s%s%s", separator, line->unit, separator, row->event->name,
		   separator);
	if (row->value.count > 1)
		out_printf(out, "%.2f%%%s", noise_percent(&row->value), separator);
	out_printf(out, "%.0f%s%.2f%s", row->running.mean, separator, line->running_percent,
		   separator);
	if (line->metric.unit)
		out_printf(out, "%.*f", line->metric.decimals, line->metric.value);
	out_printf(out, "%s%s\n", separator, line->metric.unit ? line->metric.unit : "");
}

/* The keys are perf's, and so is the choice of strings for two of the numbers. */
static void print_json_line(struct out *out, const struct line *line)
{
	const struct count_row *row = line->row;
	g_autofree char *cpu = g_strdup_printf("%d", row->cpu);
	g_autofree char *value = g_strdup_printf("%f", line->value);
	struct json json = { out };

	json_object_begin(&json, NULL);
	if (line->time != TIME_NEVER)
		json_time(&json, "interval", line->time);
	if (row->cpu >= 0)
		json_string(&json, "cpu", cpu);
	json_string(&json, "counter-value", line->missing ? line->missing : value);
	json_string(&json, "unit", line->unit);
	json_string(&json, "event", row->event->name);
	if (row->value.count > 1)
		json_double(&json, "variance", noise_percent(&row->value));
	json_uint(&json, "event-runtime", (uint64_t)row->running.mean);
	json_double(&json, "pcnt-running", line->running_percent);
	json_double(&json, "metric-value", line->metric.value);
	json_string(&json, "metric-unit", line->metric.unit ? line->metric.unit : "");
	json_object_end(&json);
}

static bool is_text(const struct count_style *style)
{
	return !style->json && !style->separator;
}

static int widest_unit(const struct count_table *table)
{
	size_t width = strlen("msec");

	for (guint i = 0; i < table->rows->len; i++)
		width = MAX(width,
			    strlen(unit_of(g_array_index(table->rows, struct count_row, i).event)));
	return (int)width;
}

static void print_rows(struct out *out, const struct count_style *style,
		       const struct count_table *table, uint64_t time)
{
	bool local = is_text(style) && style->big_numbers;
	locale_t locale = local ? newlocale(LC_NUMERIC_MASK, "", NULL) : NULL;
	locale_t before = uselocale(locale);
	int unit_width = widest_unit(table);

	for (guint i = 0; i < table->rows->len; i++) {
		struct line line =
			line_of(table, &g_array_index(table->rows, struct count_row, i), time);

		if (style->json)
			print_json_line(out, &line);
		else if (style->separator)
			print_separated_line(out, style->separator, &line);
		else
			print_text_line(out, style, &line, unit_width);
	}
	uselocale(before);
	if (locale)
		freelocale(locale);
}

static void print_times(struct out *out, const struct count_table *table)
{
	double elapsed = table->elapsed.mean / SECOND;
	double error = standard_error(&table->elapsed) / SECOND;

	if (table->elapsed.count > 1) {
		/* Three digits of the error. */
		int decimals = error > 0 ? CLAMP(2 - (int)floor(log10(error)), 2, 9) : 9;

		out_printf(out, "%*.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n", VALUE_WIDTH,
			   decimals, elapsed, decimals, error, noise_percent(&table->elapsed));
		return;
	}
	out_printf(out, "%*.9f seconds time elapsed\n", VALUE_WIDTH, elapsed);
	if (table->has_cpu_times)
		out_printf(out, "\n%*.9f seconds user\n%*.9f seconds sys\n\n", VALUE_WIDTH,
			   (double)table->user_time / SECOND, VALUE_WIDTH,
			   (double)table->system_time / SECOND);
}

void counts_print(struct out *out, const struct count_style *style, const struct count_table *table,
		  const char *subject)
{
	if (!is_text(style)) {
		print_rows(out, style, table, TIME_NEVER);
		return;
	}
	out_string(out, "\n Performance counter stats for ");
	out_text(out, subject);
	if (table->elapsed.count > 1)
		out_printf(out, " (%u runs)", table->elapsed.count);
	out_string(out, ":\n\n");
	print_rows(out, style, table, TIME_NEVER);
	out_string(out, table->rows->len ? "\n" : "");
	print_times(out, table);
	out_char(out, '\n');
}

void counts_print_interval(struct out *out, const struct count_style *style,
			   const struct count_table *table, uint64_t number, uint64_t time)
{
	bool by_cpu = table->rows->len && g_array_index(table->rows, struct count_row, 0).cpu >= 0;

	if (is_text(style) && number % INTERVALS_TO_A_HEADER == 0)
		out_printf(out, "#           time %s%*s %-*s events\n", by_cpu ? "CPU        " : "",
			   VALUE_WIDTH, "counts", widest_unit(table), "unit");
	print_rows(out, style, table, time);
}
