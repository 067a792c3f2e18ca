/* A flame graph as a picture. page/svg.js adds zoom and search where scripts may run. */
#include "base/text.h"
#include "view/export/export.h"
#include "view/export/flame.h"
#include "view/export/page.h"
#include "view/export/palette.h"

#include <inttypes.h>

enum {
	WIDTH = 1200,
	MARGIN = 10,
	HEADING = 58,
	ROW = 16,
	PADDING = 3,
	SWATCH = 10,
};

#define LETTER_WIDTH 6.7
#define NARROWEST_BOX 0.2

/* Takes the result of text_escape(), up to `end`. */
static void write_markup(struct out *out, const char *text, const char *end)
{
	for (const char *next; text < end; text = next) {
		gunichar character = g_utf8_get_char(text);

		next = g_utf8_next_char(text);
		if (character == '<' || character == '>' || character == '&')
			out_printf(out, "&#%u;", character);
		else if (character == 0xfffe ||
			 character == 0xffff) /* XML has no such characters */
			out_printf(out, "\\u%x", character);
		else
			out_bytes(out, text, (size_t)(next - text));
	}
}

/* With no more than `room` letters. */
static void write_text(struct out *out, const char *raw, long room)
{
	g_autofree char *text = text_escape(raw);

	if (g_utf8_strlen(text, -1) <= room) {
		write_markup(out, text, text + strlen(text));
	} else if (room >= 3) {
		write_markup(out, text, g_utf8_offset_to_pointer(text, room - 1));
		out_string(out, "…");
	}
}

static double scaled(const struct filtered_profile *filtered, uint64_t period)
{
	return weight_percent(period, filtered->total.period) * (WIDTH - 2 * MARGIN) / 100;
}

static void write_box(struct out *out, const struct filtered_profile *filtered,
		      const struct flame_box *box, uint32_t rows, bool periods)
{
	const char *name = box->label ? box->label->name : "all";
	unsigned kind = box->label ? box->label->kind : KIND_THREAD;
	double x = MARGIN + scaled(filtered, box->start);
	double width = scaled(filtered, box->total.period);
	uint32_t y = HEADING + (rows - 1 - box->depth) * ROW;

	out_string(out, "<g><title>");
	write_text(out, name, LONG_MAX);
	out_printf(out, " (%" PRIu64 " %s, %.2f%%",
		   periods ? box->total.period : box->total.samples,
		   !periods				    ? "samples"
		   : filtered_profile_counts_time(filtered) ? "ns"
							    : "events",
		   weight_percent(box->total.period, filtered->total.period));
	if (kind != KIND_THREAD)
		out_printf(out, ", %s", kind_name(kind));
	out_printf(out,
		   ")</title><rect x=\"%.3f\" y=\"%u\" width=\"%.3f\" height=\"%d\" fill=\"%s\"/>"
		   "<text x=\"%.1f\" y=\"%u\">",
		   x, y, width, ROW - 1, kind_colour(kind).css, x + PADDING, y + ROW - 4);
	write_text(out, name, (long)((width - 2 * PADDING) / LETTER_WIDTH));
	out_string(out, "</text></g>\n");
}

static void write_heading(struct out *out, const struct filtered_profile *filtered,
			  const char *command, const bool *drawn)
{
	g_autofree char *title =
		g_strdup_printf("%" PRIu64 " samples of %s: %s", filtered->total.samples,
				filtered->event->name, command);
	double x = MARGIN;

	out_printf(out, "<text id=\"title\" x=\"%d\" y=\"22\">", MARGIN);
	write_text(out, title, WIDTH / 11);
	out_printf(out, "</text>\n<text id=\"search\" x=\"%d\" y=\"22\"></text>\n", WIDTH - MARGIN);
	for (unsigned kind = 0; kind < KIND_THREAD; kind++) {
		if (!drawn[kind])
			continue;
		out_printf(out,
			   "<rect x=\"%.1f\" y=\"35\" width=\"%d\" height=\"%d\" fill=\"%s\"/>"
			   "<text x=\"%.1f\" y=\"44\">%s</text>\n",
			   x, SWATCH, SWATCH, kind_colour(kind).css, x + SWATCH + PADDING,
			   kind_name(kind));
		x += 3 * SWATCH + LETTER_WIDTH * (double)strlen(kind_name(kind));
	}
}

static void write_svg(struct out *out, const struct filtered_profile *filtered,
		      const struct export_options *options)
{
	scoped(labels) labels = labels_create(export_aspects(options) | LABEL_OBJECT |
					      (options->merge_tiers ? 0 : LABEL_TIER));
	g_autoptr(GArray) all = flame_lay_out(filtered, labels, true);
	struct flame_box *boxes = (struct flame_box *)all->data;
	bool drawn[KIND_COUNT] = { false };
	uint32_t count = 1, rows = 1;

	for (guint i = 1; i < all->len; i++) {
		if (scaled(filtered, boxes[i].total.period) < NARROWEST_BOX)
			continue;
		drawn[boxes[i].label->kind] = true;
		rows = MAX(rows, boxes[i].depth + 1);
		boxes[count++] = boxes[i];
	}

	uint32_t height = HEADING + rows * ROW + MARGIN;

	out_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" "
		"width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n",
		WIDTH, height, WIDTH, height);
	out_string(out, flame_template.head);
	write_heading(out, filtered, options->title, drawn);
	out_printf(out, "<g id=\"boxes\" data-omitted=\"%u\">\n", all->len - count);
	for (uint32_t i = 0; i < count; i++)
		write_box(out, filtered, &boxes[i], rows, options->periods);
	out_string(out, "</g>\n");
	out_string(out, flame_template.tail);
	out_string(out, "</svg>\n");
}

const struct export_format svg_format = {
	.name = "svg",
	.endings = { ".svg" },
	.has_title = true,
	.write = write_svg,
};
