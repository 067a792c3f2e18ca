/* Call graphs under a report's rows, in perf's layouts. */
#pragma once

#include "base/out.h"
#include "profile/call_tree.h"

enum graph_layout {
	GRAPH_TREE,
	GRAPH_FRACTAL, /* a tree whose shares are of the parent */
	GRAPH_FLAT,
	GRAPH_FOLDED,
	GRAPH_NONE,
};

enum graph_value {
	GRAPH_PERCENT,
	GRAPH_PERIOD,
	GRAPH_COUNT,
};

enum graph_order {
	ORDER_DEFAULT, /* callers first where children are counted */
	ORDER_CALLER,
	ORDER_CALLEE,
};

struct graph_style {
	enum graph_layout layout;
	enum graph_order order;
	enum graph_value value;
	double threshold; /* a percentage */
	uint64_t limit;	  /* the most branches or chains for a row, or 0 */
};

#define DEFAULT_GRAPH_THRESHOLD 0.5

/* Changes what the value of -g names: "graph,0.5,caller". */
bool graph_style_parse(struct graph_style *style, const char *text, GError **error);

struct call_tree_options graph_style_trees(const struct graph_style *style, bool children);

void graph_print(struct out *out, const struct table *table, struct call_trees *trees,
		 const struct row *row, const struct graph_style *style);
