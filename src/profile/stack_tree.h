/* Stacks merged from their outermost frames. Node 0 is the root; a parent precedes its children. */
#pragma once

#include "profile/labels.h"
#include "profile/profile.h"

struct stack_node {
	uint32_t parent;
	uint32_t frame; /* a number of the caller's choice, such as a label's id */
};

struct stack_tree {
	GArray *nodes;
	struct intmap children;
};

struct stack_tree *stack_tree_create(void);
void stack_tree_destroy(struct stack_tree *tree);
DEFINE_SCOPED(stack_tree, stack_tree_destroy)

/* Finds the node or makes it. */
uint32_t stack_tree_child(struct stack_tree *tree, uint32_t parent, uint32_t frame);

/* Adds the labels of an entry's stack below `parent`, and gives the innermost one's node. */
uint32_t stack_tree_add(struct stack_tree *tree, uint32_t parent, struct labels *labels,
			const struct profile *profile, const struct profile_entry *entry);

static inline const struct stack_node *stack_tree_node(const struct stack_tree *tree, uint32_t node)
{
	return &g_array_index(tree->nodes, struct stack_node, node);
}
