#include "view/browser/columns.h"

#include "view/cells.h"

#include <inttypes.h>

enum {
	GAP = 2,
	NARROWEST = 7,
	/* The other columns narrow, and then go, so that names have this much. */
	NAME_ROOM = 28,
	TREE_MARGIN = 4,
};

static bool is_name(enum sort_key key)
{
	return key == SORT_SYMBOL || key == SORT_FUNCTION;
}

static void measure(struct columns *columns, const struct outline *outline,
		    const struct scroll *scroll)
{
	const struct sort_keys *keys = &columns->table->options.keys;
	g_autoptr(GString) scratch = g_string_new(NULL);

	for (unsigned k = 0; k < keys->count; k++) {
		enum sort_key key = keys->keys[k];
		int widest = MAX(columns->wanted[key], (int)strlen(sort_key_title(key)));

		for (int i = scroll->top; i < MIN(outline->count, scroll->top + scroll->height);
		     i++) {
			int width = pen_measure(row_cell(outline->lines[i].row, key, scratch));

			widest = MAX(widest, width);
		}
		columns->widths[key] = columns->wanted[key] = widest;
	}
}

static bool is_origin(enum sort_key key)
{
	return !is_name(key) && key != SORT_TIER;
}

/* Takes a column from the widest of those chosen, unless that is down to `least`. */
static bool narrow(struct columns *columns, bool (*is_chosen)(enum sort_key), int least)
{
	const struct sort_keys *keys = &columns->table->options.keys;
	int *widest = &least;

	for (unsigned k = 0; k < keys->count; k++) {
		if (is_chosen(keys->keys[k]) && columns->widths[keys->keys[k]] > *widest)
			widest = &columns->widths[keys->keys[k]];
	}
	--*widest;
	return widest != &least;
}

static void fit(struct columns *columns, int room)
{
	const struct sort_keys *keys = &columns->table->options.keys;
	bool has_name = sort_keys_have(keys, SORT_SYMBOL) || sort_keys_have(keys, SORT_FUNCTION);
	int excess = -room;

	for (unsigned k = 0; k < keys->count; k++) {
		int *width = &columns->widths[keys->keys[k]];

		*width = MIN(*width, MAX(room, NARROWEST));
		excess += GAP + *width;
	}
	while (excess > 0 && (narrow(columns, is_name, MAX(NAME_ROOM, room * 2 / 5)) ||
			      narrow(columns, is_origin, NARROWEST)))
		excess--;
	for (unsigned k = 0; has_name && excess > 0 && k < keys->count; k++) {
		if (!is_name(keys->keys[k])) {
			excess -= GAP + columns->widths[keys->keys[k]];
			columns->widths[keys->keys[k]] = 0;
		}
	}
	/* The last column has all that is left, whatever that is. */
	if (columns->widths[keys->keys[keys->count - 1]])
		columns->widths[keys->keys[keys->count - 1]] -= excess;
}

static void draw_key_cell(const struct columns *columns, enum sort_key key, enum ink ink,
			  const char *text, int shift, struct pen *pen)
{
	if (columns->widths[key] <= 0)
		return;
	pen->x += GAP;
	pen_cell(pen, ink, text, columns->widths[key], is_name(key) ? shift : 0);
}

void columns_begin(struct columns *columns, const struct outline *outline,
		   const struct scroll *scroll, struct pen *pen)
{
	const struct table *table = columns->table;
	const struct sort_keys *keys = &table->options.keys;

	pen->x += table->profile->options.stacks;
	pen_text(pen, INK_STRONG, table->options.children ? "Children     Self" : "Overhead");
	if (columns->style->show_samples)
		pen_printf(pen, INK_STRONG, "%9s", "Samples");
	if (columns->style->show_period)
		pen_printf(pen, INK_STRONG, "%14s", "Period");
	measure(columns, outline, scroll);
	fit(columns, pen->end - pen->x);
	for (unsigned k = 0; k < keys->count; k++)
		draw_key_cell(columns, keys->keys[k], INK_STRONG, sort_key_title(keys->keys[k]), 0,
			      pen);
}

static void draw_percent(const struct columns *columns, struct weight weight, int width,
			 struct pen *pen)
{
	double percent = weight_percent(weight.period, columns->table->total.period);

	pen_printf(pen, ink_of_percent(percent), "%*.2f%%", width - 1, percent);
}

static void draw_fold(const struct outline_line *line, struct pen *pen)
{
	pen_text(pen, INK_PLAIN, !line->foldable ? " " : line->open ? "-" : "+");
}

static void draw_row(const struct columns *columns, const struct outline_line *line, int shift,
		     struct pen *pen)
{
	const struct table *table = columns->table;
	const struct row *row = line->row;
	g_autoptr(GString) scratch = g_string_new(NULL);

	if (table->profile->options.stacks)
		draw_fold(line, pen);
	draw_percent(columns, line->weight, 8, pen);
	if (table->options.children)
		draw_percent(columns, row->self, 9, pen);
	if (columns->style->show_samples)
		pen_printf(pen, INK_PLAIN, "%9" PRIu64, row->self.samples);
	if (columns->style->show_period)
		pen_printf(pen, INK_PLAIN, "%14" PRIu64, row->self.period);
	for (unsigned k = 0; k < table->options.keys.count; k++) {
		enum sort_key key = table->options.keys.keys[k];
		bool generated = row->routine->body && (is_name(key) || key == SORT_TIER);

		draw_key_cell(columns, key, generated ? INK_GENERATED : INK_PLAIN,
			      row_cell(row, key, scratch), shift, pen);
	}
}

static void draw_frame(const struct columns *columns, const struct outline *outline,
		       const struct outline_line *line, int shift, struct pen *pen)
{
	g_autoptr(GString) scratch = g_string_new(NULL);

	/* However deep a tree goes, its names stay on the screen. */
	pen->x = TREE_MARGIN + MIN(2 * (int)line->depth, pen->end / 2);
	draw_fold(line, pen);
	if (line->kind == LINE_BRANCH)
		draw_percent(columns, line->weight, 8, pen);
	else
		pen->x += 8;
	pen->x += GAP;
	pen_cell(pen, line->routine->body ? INK_GENERATED : INK_PLAIN,
		 frame_label(line->routine, outline->merge_tiers, scratch), pen->end - pen->x,
		 shift);
}

void columns_draw_line(const struct columns *columns, const struct outline *outline, int index,
		       int shift, struct pen *pen)
{
	const struct outline_line *line = &outline->lines[index];

	if (line->kind == LINE_ROW)
		draw_row(columns, line, shift, pen);
	else if (line->kind == LINE_CALLEES || line->kind == LINE_CALLERS)
		pen_printf(pen, INK_SOURCE, "%*s%s", TREE_MARGIN, "",
			   line->kind == LINE_CALLEES ? "calls" : "called by");
	else
		draw_frame(columns, outline, line, shift, pen);
}
