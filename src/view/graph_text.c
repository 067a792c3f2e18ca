#include "view/graph_text.h"

#include "base/compare.h"
#include "view/cells.h"

enum {
	MARGIN = 12,
	BRANCH_WIDTH = 10,
};

static bool pick(const char *word, const char *const *names, unsigned *choice)
{
	for (unsigned i = 0; names[i]; i++) {
		if (names[i][0] && g_str_has_prefix(names[i], word)) {
			*choice = i;
			return true;
		}
	}
	return false;
}

bool graph_style_parse(struct graph_style *style, const char *text, GError **error)
{
	static const char *const layouts[] = { "graph", "fractal", "flat", "folded", "none", NULL };
	static const char *const orders[] = { "", "caller", "callee", NULL };
	static const char *const values[] = { "percent", "period", "count", NULL };
	g_auto(GStrv) words = g_strsplit(text, ",", -1);
	bool has_threshold = false;

	for (char **word = words; *word; word++) {
		char *end;
		double number = g_ascii_strtod(*word, &end);

		if (!**word || pick(*word, layouts, &style->layout) ||
		    pick(*word, orders, &style->order) || pick(*word, values, &style->value) ||
		    strcmp(*word, "function") == 0)
			continue;
		if (*end || !(number >= 0 && number <= (has_threshold ? UINT32_MAX : 100)))
			return fail(
				error, ERROR_USAGE,
				"'%s' is not one of graph, fractal, flat, folded, none, caller, callee, percent, period, count, or a percentage",
				*word);
		if (has_threshold)
			style->limit = (uint64_t)number;
		else
			style->threshold = number;
		has_threshold = true;
	}
	return true;
}

struct call_tree_options graph_style_trees(const struct graph_style *style, bool children)
{
	return (struct call_tree_options){
		.callers_first =
			style->order == ORDER_DEFAULT ? children : style->order == ORDER_CALLER,
		.threshold = style->threshold,
		.relative = style->layout == GRAPH_FRACTAL,
	};
}

struct printer {
	struct out *out;
	const struct graph_style *style;
	uint64_t total;
	bool merge_tiers;
	GString *scratch;
	GString *indent;
};

static void print_label(const struct printer *printer, const struct call_node *node)
{
	out_text(printer->out, frame_label(node->routine, printer->merge_tiers, printer->scratch));
}

static void print_value(const struct printer *printer, struct weight weight, uint64_t whole)
{
	double percent = weight_percent(weight.period, whole);

	if (printer->style->value != GRAPH_PERCENT) {
		out_decimal(printer->out,
			    printer->style->value == GRAPH_COUNT ? weight.samples : weight.period,
			    0, ' ');
		return;
	}
	out_colour(printer->out, colour_of_percent(percent));
	out_printf(printer->out, "%.2f%%", percent);
	out_colour(printer->out, COLOUR_NONE);
}

/*
 * Prints a node's name where the output stands, then the nodes that it runs on to. Gives the last.
 */
static const struct call_node *print_run(const struct printer *printer,
					 const struct call_node *node)
{
	for (;; node = node->children) {
		print_label(printer, node);
		out_char(printer->out, '\n');
		if (!call_node_runs_on(node))
			return node;
		out_string(printer->out, printer->indent->str);
	}
}

static void print_branches(struct printer *printer, const struct call_node *parent)
{
	uint64_t whole =
		printer->style->layout == GRAPH_FRACTAL ? parent->total.period : printer->total;
	size_t indent = printer->indent->len;

	for (size_t i = 0; i < parent->child_count; i++) {
		char line = i + 1 < parent->child_count ? '|' : ' ';

		if (printer->style->limit && i == printer->style->limit)
			break;
		out_printf(printer->out, "%s|%*s\n%s%c--", printer->indent->str, BRANCH_WIDTH, "",
			   printer->indent->str, line);
		print_value(printer, parent->children[i].total, whole);
		out_string(printer->out, "--");
		g_string_append_printf(printer->indent, "%c%*s", line, BRANCH_WIDTH, "");
		print_branches(printer, print_run(printer, &parent->children[i]));
		g_string_truncate(printer->indent, indent);
	}
}

static void print_tree(struct printer *printer, const struct call_node *node,
		       bool names_first_frame)
{
	/* The row has just named the first frame. */
	if (call_node_runs_on(node) && names_first_frame)
		node = node->children;
	if (!node->child_count)
		return;
	g_string_printf(printer->indent, "%*s", MARGIN, "");
	if (call_node_runs_on(node)) {
		out_printf(printer->out, "%s|\n%s---", printer->indent->str, printer->indent->str);
		g_string_append(printer->indent, "   ");
		node = print_run(printer, node->children);
	}
	print_branches(printer, node);
	out_char(printer->out, '\n');
}

/* A whole chain: a node at which some end, and the way to it. */
struct path {
	const struct call_node *node;
	int parent;
};

static void gather_paths(const struct call_node *node, int parent, GArray *paths)
{
	for (size_t i = 0; i < node->child_count; i++) {
		g_array_append_val(paths, ((struct path){ &node->children[i], parent }));
		gather_paths(&node->children[i], (int)paths->len - 1, paths);
	}
}

static int heavier_end_first(const void *left, const void *right)
{
	const struct path *a = *(const struct path *const *)left,
			  *b = *(const struct path *const *)right;

	return compare_u64(b->node->own.period, a->node->own.period);
}

static void print_path(const struct printer *printer, const GArray *paths, const struct path *path)
{
	bool folded = printer->style->layout == GRAPH_FOLDED;

	if (path->parent >= 0) {
		print_path(printer, paths, &g_array_index(paths, struct path, path->parent));
		out_char(printer->out, folded ? ';' : '\n');
	}
	if (folded) {
		g_autofree char *label = g_strdup(
			frame_label(path->node->routine, printer->merge_tiers, printer->scratch));

		out_text(printer->out, g_strdelimit(label, ";", ':'));
	} else {
		out_repeat(printer->out, ' ', 16);
		print_label(printer, path->node);
	}
}

static void print_chains(const struct printer *printer, const struct call_node *root)
{
	g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(struct path));
	g_autoptr(GPtrArray) ends = g_ptr_array_new();
	uint64_t least = (uint64_t)((double)printer->total * printer->style->threshold / 100);
	bool folded = printer->style->layout == GRAPH_FOLDED;

	gather_paths(root, -1, paths);
	for (guint i = 0; i < paths->len; i++) {
		struct path *path = &g_array_index(paths, struct path, i);

		if (path->node->own.samples && path->node->own.period >= least)
			g_ptr_array_add(ends, path);
	}
	g_ptr_array_sort(ends, heavier_end_first);
	for (guint i = 0; i < ends->len && (!printer->style->limit || i < printer->style->limit);
	     i++) {
		const struct path *path = ends->pdata[i];

		out_repeat(printer->out, ' ', folded ? 0 : MARGIN - 1);
		print_value(printer, path->node->own, printer->total);
		out_char(printer->out, folded ? ' ' : '\n');
		print_path(printer, paths, path);
		out_string(printer->out, folded ? "\n" : "\n\n");
	}
}

/* Whether the tree begins with the function that the row itself names in its first column. */
static bool names_first_frame(const struct table *table, const struct row *row,
			      const struct call_node *root)
{
	enum sort_key first = table->options.keys.keys[0];
	const uint32_t *classes = table->classes.of_routine;

	return (first == SORT_SYMBOL || first == SORT_FUNCTION) &&
	       classes[root->children[0].routine->id] == classes[row->routine->id];
}

void graph_print(struct out *out, const struct table *table, struct call_trees *trees,
		 const struct row *row, const struct graph_style *style)
{
	const struct call_node *root = call_trees_build(trees, row);

	if (!root->child_count)
		return;

	g_autoptr(GString) scratch = g_string_new(NULL);
	g_autoptr(GString) indent = g_string_new(NULL);
	struct printer printer = {
		out, style, table->total.period, call_trees_merge_tiers(trees), scratch, indent
	};

	if (style->layout == GRAPH_FLAT || style->layout == GRAPH_FOLDED)
		print_chains(&printer, root);
	else
		print_tree(&printer, root, names_first_frame(table, row, root));
}
