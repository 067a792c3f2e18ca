#include "view/diff.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

enum {
	WIDEST_OBJECT = 28
};

static const char *const side_names[SIDE_COUNT] = { "old", "new" };

static bool is_shown(const struct change *change, double percent_limit)
{
	return MAX(change->percents[SIDE_OLD], change->percents[SIDE_NEW]) >= percent_limit;
}

static void print_side(struct out *out, const struct comparison *comparison, enum side side)
{
	const struct selection *selection = comparison->sides[side];
	struct weight total = comparison->totals[side];

	out_printf(out, "# %s: ", side_names[side]);
	out_text(out, selection->replay->options->path);
	out_printf(out, ", %" PRIu64 " samples of ", total.samples);
	out_text(out, selection->event->name);
	if (selection_counts_time(selection))
		out_printf(out, ", %.3f s", (double)total.period / (double)SECOND);
	else
		out_printf(out, ", %" PRIu64 " events", total.period);
	if (side == SIDE_NEW &&
	    strcmp(selection->event->name, comparison->sides[SIDE_OLD]->event->name) == 0)
		out_printf(out, " (%+.1f%%)",
			   weight_percent(total.period, comparison->totals[SIDE_OLD].period) - 100);
	out_char(out, '\n');
}

static const char *object_of(const struct change *change)
{
	return change->label->dso ?: "[generated]";
}

static void print_change(struct out *out, const struct change *change, int object_width)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (change->weights[side].samples)
			out_printf(out, " %7.2f%%", change->percents[side]);
		else
			out_printf(out, " %8s", "-");
	}
	out_colour(out, change->noise	     ? COLOUR_DIM
			: change->points > 0 ? COLOUR_RED
					     : COLOUR_GREEN);
	out_printf(out, " %+8.2f %c", change->points, change->noise ? '~' : ' ');
	out_colour(out, COLOUR_NONE);
	out_string(out, "  ");
	out_column(out, object_of(change), -object_width);
	out_string(out, "  ");
	out_text(out, change->label->name);
	out_char(out, '\n');
}

void diff_print(struct out *out, const struct comparison *comparison, double percent_limit)
{
	int width = (int)strlen("Object");

	for (guint i = 0; i < comparison->changes->len; i++) {
		const struct change *change = comparison_change(comparison, i);

		if (is_shown(change, percent_limit))
			width = MAX(width, (int)MIN(text_width(object_of(change)), WIDEST_OBJECT));
	}
	for (enum side side = 0; side < SIDE_COUNT; side++)
		print_side(out, comparison, side);
	out_string(out,
		   "# Changes are in percentage points; ~ marks one within sampling noise.\n#\n");
	out_printf(out, "#%8s %8s %8s    %-*s  Function\n", "Before", "After", "Change", width,
		   "Object");
	for (guint i = 0; i < comparison->changes->len; i++) {
		if (is_shown(comparison_change(comparison, i), percent_limit))
			print_change(out, comparison_change(comparison, i), width);
	}
}

void diff_json_sides(struct json *json, const struct comparison *comparison)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct selection *selection = comparison->sides[side];

		json_object_begin(json, side_names[side]);
		json_string(json, "file", selection->replay->options->path);
		json_string(json, "event", selection->event->name);
		json_uint(json, "samples", comparison->totals[side].samples);
		json_uint(json, "period", comparison->totals[side].period);
		json_uint(json, "lost", replay_lost(selection->replay));
		json_object_end(json);
	}
}

void diff_json_change(struct json *json, const struct change *change)
{
	json_uint(json, "old_samples", change->weights[SIDE_OLD].samples);
	json_uint(json, "new_samples", change->weights[SIDE_NEW].samples);
	json_uint(json, "old_period", change->weights[SIDE_OLD].period);
	json_uint(json, "new_period", change->weights[SIDE_NEW].period);
	json_double(json, "old_percent", change->percents[SIDE_OLD]);
	json_double(json, "new_percent", change->percents[SIDE_NEW]);
	json_double(json, "change", change->points);
	json_bool(json, "noise", change->noise);
}

void diff_json(struct json *json, const struct comparison *comparison, double percent_limit)
{
	diff_json_sides(json, comparison);
	json_array_begin(json, "functions");
	for (guint i = 0; i < comparison->changes->len; i++) {
		const struct change *change = comparison_change(comparison, i);

		if (!is_shown(change, percent_limit))
			continue;
		json_object_begin(json, NULL);
		json_string(json, "function", change->label->name);
		json_string(json, "old_function", (change->old_label ?: change->label)->name);
		json_string(json, "dso", change->label->dso);
		diff_json_change(json, change);
		json_object_end(json);
	}
	json_array_end(json);
}
