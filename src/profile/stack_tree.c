#include "profile/stack_tree.h"

struct stack_tree *stack_tree_create(void)
{
	struct stack_tree *tree = g_new0(struct stack_tree, 1);

	tree->nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct stack_node)), 1);
	return tree;
}

void stack_tree_destroy(struct stack_tree *tree)
{
	g_array_unref(tree->nodes);
	intmap_deinit(&tree->children);
	g_free(tree);
}

uint32_t stack_tree_child(struct stack_tree *tree, uint32_t parent, uint32_t frame)
{
	struct intmap_slot *slot = intmap_claim(&tree->children, pair_key(parent, frame));
	struct stack_node node = { parent, frame };

	if (!slot->value)
		slot->value = g_array_append_val(tree->nodes, node)->len - 1;
	return (uint32_t)slot->value;
}

uint32_t stack_tree_add(struct stack_tree *tree, uint32_t parent, struct labels *labels,
			const struct profile *profile, const struct profile_entry *entry)
{
	const uint32_t *stack = profile_stack(profile, entry);

	for (uint32_t i = entry->depth; i-- > 0;)
		parent = stack_tree_child(
			tree, parent,
			labels_of_routine(labels, profile_routine(profile, stack[i]))->id);
	return parent;
}
