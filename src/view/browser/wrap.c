#include "view/browser/wrap.h"

#include "view/browser/pen.h"

static void wrap_line(const char *text, int width, GPtrArray *lines)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	g_autoptr(GString) line = g_string_new(NULL);
	int used = 0;

	for (char **word = words; *word; word++) {
		int more = pen_measure(*word);

		if (used && used + more > width) {
			g_ptr_array_add(lines, g_strchomp(g_strdup(line->str)));
			g_string_truncate(line, 0);
			used = 0;
		}
		g_string_append_c(g_string_append(line, *word), ' ');
		used += more + 1;
	}
	g_ptr_array_add(lines, g_strchomp(g_strdup(line->str)));
}

GPtrArray *wrap_text(const char *text, int width)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) whole = g_strsplit(text, "\n", -1);

	for (char **line = whole; *line && (**line || line[1]); line++)
		wrap_line(*line, width, lines);
	return lines;
}
