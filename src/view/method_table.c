#include "view/method_table.h"

#include "base/clock.h"
#include "view/listing_text.h"
#include "view/method_json.h"

#include <inttypes.h>

enum {
	PID_COLUMN = 7,
	ADDRESS_COLUMN = 14,
	LONG_ADDRESS_COLUMN = 18,
	SIZE_COLUMN = 7,
	SAMPLES_COLUMN = 8,
	TIME_COLUMN = 14,
	SPAN_COLUMN = 2 * TIME_COLUMN + 3,
};

static int address_width(const struct method_columns *columns)
{
	return columns->long_addresses ? LONG_ADDRESS_COLUMN : ADDRESS_COLUMN;
}

void method_table_heading(struct out *out, const struct method_columns *columns)
{
	out_colour(out, COLOUR_BOLD);
	if (columns->times)
		out_printf(out, "%*s  ", TIME_COLUMN, "Compiled");
	if (columns->pid)
		out_printf(out, "%*s  ", PID_COLUMN, "Pid");
	out_printf(out, "%-*s  ", address_width(columns), "Address");
	if (columns->end)
		out_printf(out, "%-*s  ", address_width(columns), "End");
	out_printf(out, "%*s  %-*s  ", SIZE_COLUMN, "Size", columns->tier_width, "Tier");
	if (columns->samples)
		out_printf(out, "%*s  ", SAMPLES_COLUMN, "Samples");
	if (columns->samples && columns->times)
		out_printf(out, "%*s  ", SPAN_COLUMN, "Running");
	out_string(out, "Name");
	out_colour(out, COLOUR_NONE);
	out_char(out, '\n');
}

static void print_time(struct out *out, uint64_t time)
{
	if (time)
		out_printf(out, "%*" PRIu64 ".%06" PRIu64, TIME_COLUMN - 7, time / SECOND,
			   time % SECOND / MICROSECOND);
	else
		out_printf(out, "%*s", TIME_COLUMN, "-");
}

static void print_running(struct out *out, const struct method *method)
{
	if (method->samples) {
		print_time(out, method->first_sample);
		out_string(out, " to");
		print_time(out, method->last_sample);
	} else {
		out_printf(out, "%*s", SPAN_COLUMN, "-");
	}
	out_string(out, "  ");
}

void method_table_row(struct out *out, const struct method *method,
		      const struct method_columns *columns)
{
	const struct code_body *body = &method->body;
	const char *tier = tier_name(body->tier);

	if (columns->times) {
		print_time(out, body->start_time);
		out_string(out, "  ");
	}
	if (columns->pid && body->pid > 0)
		out_printf(out, "%*d  ", PID_COLUMN, body->pid);
	else if (columns->pid)
		out_printf(out, "%*s  ", PID_COLUMN, body->pid < 0 ? "kernel" : "-");
	out_printf(out, "%#-*" PRIx64 "  ", address_width(columns), body->address);
	if (columns->end)
		out_printf(out, "%#-*" PRIx64 "  ", address_width(columns),
			   body->address + body->size);
	out_printf(out, "%*u  %-*s  ", SIZE_COLUMN, body->size, columns->tier_width,
		   tier ? tier : "-");
	if (columns->samples)
		out_printf(out, "%*" PRIu64 "  ", SAMPLES_COLUMN, method->samples);
	if (columns->samples && columns->times)
		print_running(out, method);
	out_text(out, body->candidates ? body->symbol : body->function);
	if (method->chosen_for) {
		out_string(out, ", which inlines ");
		out_text(out, method->chosen_for);
		if (method->chosen_samples)
			out_printf(out, " (%" PRIu64 " samples)", method->chosen_samples);
	}
	if (body->details->discard) {
		g_autofree char *discard = discard_summary(body->details->discard);

		out_string(out, ", ");
		out_text(out, discard);
	}
	out_char(out, '\n');
}

void method_table_print(struct out *out, const GArray *methods, struct method_columns columns)
{
	const struct method *all = (const struct method *)methods->data;

	columns.tier_width = (int)strlen("Tier");
	for (guint i = 0; i < methods->len; i++) {
		const char *tier = tier_name(all[i].body.tier);

		columns.pid |= all[i].body.pid != all[0].body.pid;
		columns.long_addresses |= all[i].body.pid == KERNEL_PID;
		columns.tier_width = MAX(columns.tier_width, tier ? (int)strlen(tier) : 0);
	}
	method_table_heading(out, &columns);
	for (guint i = 0; i < methods->len && !out->failure; i++)
		method_table_row(out, &all[i], &columns);
}

void method_json(struct json *json, const struct method *method, bool sampled)
{
	body_json(json, &method->body);
	json_address(json, "end_address", method->body.address + method->body.size);
	if (sampled)
		json_uint(json, "samples", method->samples);
	else
		json_null(json, "samples");
	if (method->chosen_for)
		json_string(json, "inlined", method->chosen_for);
	if (method->chosen_for && sampled)
		json_uint(json, "inlined_samples", method->chosen_samples);
	json_time(json, "first_sample_time", method->samples ? method->first_sample : TIME_NEVER);
	json_time(json, "last_sample_time", method->samples ? method->last_sample : TIME_NEVER);
}
