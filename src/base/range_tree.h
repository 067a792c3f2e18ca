/* A GTree of items whose ranges of addresses do not overlap. Each item's key is its own start. */
#pragma once

#include "base/compare.h"

#include <glib.h>

static inline int range_tree_compare(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* It frees its items with g_free(). */
static inline GTree *range_tree_create(void)
{
	return g_tree_new_full(range_tree_compare, NULL, NULL, g_free);
}

/* The last item that starts before `end`, or NULL. */
static inline void *range_tree_before(GTree *tree, uint64_t end)
{
	GTreeNode *after = g_tree_lower_bound(tree, &end);
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(tree);

	return node ? g_tree_node_value(node) : NULL;
}
