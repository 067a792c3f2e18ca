/* The call chains of a report's rows, merged into a tree for each row. */
#pragma once

#include "profile/table.h"

struct call_tree_options {
	/*
	 * From callers down: a row's own samples from the outermost frame, and those of its
	 * children from the row's function. Otherwise from the row's function up to its callers.
	 */
	bool callers_first;
	bool callees_only; /* with `callers_first` and children: its own samples start at its
			      function too */
	/* Branches below this percentage are left out, and never built. */
	double threshold;
	bool relative; /* it is of the parent node, not of all samples */
};

struct call_node {
	struct routine *routine; /* NULL for the root */
	struct weight total;
	struct weight own;	    /* of the chains that end here */
	struct call_node *children; /* the heaviest first */
	size_t child_count;
};

/* Whether all that comes to a node goes on to one child, so that no branch is drawn. */
static inline bool call_node_runs_on(const struct call_node *node)
{
	return node->child_count == 1 && node->children[0].total.samples == node->total.samples &&
	       node->children[0].total.period == node->total.period;
}

struct call_trees;

struct call_trees *call_trees_create(const struct table *table,
				     const struct call_tree_options *options);
void call_trees_destroy(struct call_trees *trees);
DEFINE_SCOPED(call_trees, call_trees_destroy)

/* Builds the trees of so many of the first rows on two threads. Call it once, or not at all. */
void call_trees_build_ahead(struct call_trees *trees, size_t rows);

/* False where the row at this index is too light to have any branch. */
bool call_trees_has_row(const struct call_trees *trees, size_t index);

/* A row's tree, valid until the next call. */
const struct call_node *call_trees_build(struct call_trees *trees, const struct row *row);

/* Whether frames go by function rather than by symbol, as they do when the rows do. */
bool call_trees_merge_tiers(const struct call_trees *trees);
