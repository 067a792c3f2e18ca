/* A line for each stack: "thread;outer;inner COUNT". */
#include "base/text.h"
#include "view/export/export.h"
#include "view/export/flame.h"

/* Readers take a number at the end of the last name for a count of its own. */
static void join_final_number(char *name)
{
	char *space = strrchr(name, ' ');

	if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
		*space = '_';
}

static GPtrArray *fold_names(const struct labels *labels)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for (guint id = 0; id < labels->all->len; id++) {
		char *name = g_strdelimit(text_escape(labels_get(labels, id)->name), ";", ':');

		join_final_number(name);
		g_ptr_array_add(names, name);
	}
	return names;
}

static void write_folded(struct out *out, const struct filtered_profile *filtered,
			 const struct export_options *options)
{
	scoped(labels) labels =
		labels_create(export_aspects(options) | (options->merge_tiers ? 0 : LABEL_SYMBOL));
	g_autoptr(GArray) boxes = flame_lay_out(filtered, labels, false);
	g_autoptr(GPtrArray) names = fold_names(labels);
	g_autoptr(GString) line = g_string_new(NULL);
	g_autofree size_t *lengths = g_new0(size_t, boxes->len); /* of the line, by depth */

	for (guint i = 1; i < boxes->len; i++) {
		const struct flame_box *box = &g_array_index(boxes, struct flame_box, i);

		g_string_truncate(line, lengths[box->depth - 1]);
		g_string_append(line, box->depth > 1 ? ";" : "");
		lengths[box->depth] = g_string_append(line, names->pdata[box->label->id])->len;
		if (!box->self.samples)
			continue;
		out_bytes(out, line->str, line->len);
		out_char(out, ' ');
		out_decimal(out, options->periods ? box->self.period : box->self.samples, 0, ' ');
		out_char(out, '\n');
	}
}

const struct export_format folded_format = {
	.name = "folded",
	.endings = { ".folded", ".collapsed", ".txt" },
	.write = write_folded,
};
