#include "view/slow_calls.h"

#include <inttypes.h>

enum {
	LEAST_PERCENT = 5
};

static double percent_of(const struct table *table, struct weight weight)
{
	return weight_percent(weight.period, table->profile->totals[table->event].period);
}

double slow_calls_percent(const struct table *table)
{
	double percent = percent_of(table, table->slow.weight);

	return percent >= LEAST_PERCENT ? percent : 0;
}

static void print_caller(struct out *out, const struct table *table, const struct slow_call *call)
{
	const char *slash = call->file ? strrchr(call->file, '/') : NULL;

	if (call->is_beside)
		out_printf(out, "%8" PRIu64 "  ", call->weight.samples);
	else
		out_printf(out, "%7.2f%%  ", percent_of(table, call->weight));
	out_text(out, routine_function(call->caller));
	if (call->line) {
		out_string(out, " at ");
		out_text(out, slash ? slash + 1 : call->file ?: "line");
		out_printf(out, ":%u", call->line);
	}
	out_string(out, " -> ");
	out_text(out, call->helper);
	out_char(out, '\n');
}

void slow_calls_print(struct out *out, const struct table *table, const char *margin, size_t most)
{
	const struct slow_summary *slow = &table->slow;

	out_printf(out, "%s%.2f%% of the samples are in %s", margin,
		   percent_of(table, slow->weight), slow->title);
	if (slow->is_measured)
		out_string(out, ", called by:\n");
	else if (slow->callers->len)
		out_printf(
			out,
			".\n%sThe likeliest callers, by the samples beside each call (-g measures them):\n",
			margin);
	else
		out_string(out, "; -g shows the callers.\n");
	for (size_t i = 0; i < MIN(slow->callers->len, most); i++) {
		out_string(out, margin);
		print_caller(out, table, &g_array_index(slow->callers, struct slow_call, i));
	}
}

static void write_caller(struct json *json, const struct table *table, const struct slow_call *call)
{
	json_object_begin(json, NULL);
	json_string(json, "function", routine_function(call->caller));
	json_string(json, "file", call->file);
	if (call->line)
		json_uint(json, "line", call->line);
	else
		json_null(json, "line");
	json_string(json, "helper", call->helper);
	json_uint(json, call->is_beside ? "samples_beside" : "samples", call->weight.samples);
	if (!call->is_beside)
		json_double(json, "percent", percent_of(table, call->weight));
	json_object_end(json);
}

void slow_calls_json(struct json *json, const struct table *table)
{
	const struct slow_summary *slow = &table->slow;

	if (!slow->weight.samples)
		return;
	json_object_begin(json, "slow_helpers");
	json_string(json, "title", slow->title);
	json_uint(json, "samples", slow->weight.samples);
	json_double(json, "percent", percent_of(table, slow->weight));
	json_array_begin(json, "callers");
	for (guint i = 0; i < slow->callers->len; i++)
		write_caller(json, table, &g_array_index(slow->callers, struct slow_call, i));
	json_array_end(json);
	json_object_end(json);
}
