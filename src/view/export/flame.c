#include "view/export/flame.h"

#include "base/compare.h"

struct layout {
	const struct stack_tree *tree;
	const struct labels *labels;
};

static int by_parent_and_name(const void *left, const void *right, void *context)
{
	const struct layout *layout = context;
	const struct stack_node *a = stack_tree_node(layout->tree, *(const uint32_t *)left),
				*b = stack_tree_node(layout->tree, *(const uint32_t *)right);

	return compare_u64(a->parent, b->parent)
		       ?: strcmp(labels_get(layout->labels, a->frame)->name,
				 labels_get(layout->labels, b->frame)->name);
}

static unsigned count_namesakes(const struct filtered_profile *filtered, const char *comm)
{
	unsigned count = 0;

	for (guint i = 0; strlen(comm) == KERNEL_NAME_LENGTH && i < filtered->threads->len; i++)
		count += filtered_profile_thread(filtered, i)->comm == comm;
	return count;
}

static uint32_t *add_stacks(struct stack_tree *tree, const struct filtered_profile *filtered,
			    struct labels *labels, bool for_people)
{
	uint32_t *leaves = g_new(uint32_t, filtered->entries->len);
	g_autoptr(GString) scratch = g_string_new(NULL);
	struct intmap roots = { 0 }; /* by the thread's name, which is interned */

	for (guint i = 0; i < filtered->entries->len; i++) {
		const struct profile_entry *entry = filtered_profile_entry(filtered, i);
		const char *comm = profile_context(filtered->profile, entry->context)->comm;
		struct intmap_slot *root = intmap_claim(&roots, (uintptr_t)comm);

		if (!root->value) {
			const char *name = thread_label(
				comm, for_people ? count_namesakes(filtered, comm) : 1, scratch);

			root->value = stack_tree_child(tree, 0, labels_of_thread(labels, name)->id);
		}
		leaves[i] = stack_tree_add(tree, (uint32_t)root->value, labels, filtered->profile,
					   entry);
	}
	intmap_deinit(&roots);
	return leaves;
}

/* Where each node's box goes in the array: its subtree takes the places that follow. */
static uint32_t *find_places(const struct stack_tree *tree, const struct labels *labels)
{
	guint count = tree->nodes->len;
	g_autofree uint32_t *order = g_new(uint32_t, count), *sizes = g_new0(uint32_t, count);
	uint32_t *places = g_new0(uint32_t, count), parent = 0, next = 1;

	for (uint32_t node = count; --node > 0;) {
		order[node] = node;
		sizes[stack_tree_node(tree, node)->parent] += ++sizes[node];
	}
	g_qsort_with_data(order + 1, (gint)count - 1, sizeof(*order), by_parent_and_name,
			  &(struct layout){ tree, labels });
	for (guint i = 1; i < count; i++) {
		if (stack_tree_node(tree, order[i])->parent != parent) {
			parent = stack_tree_node(tree, order[i])->parent;
			next = places[parent] + 1;
		}
		places[order[i]] = next;
		next += sizes[order[i]];
	}
	return places;
}

GArray *flame_lay_out(const struct filtered_profile *filtered, struct labels *labels,
		      bool for_people)
{
	scoped(stack_tree) tree = stack_tree_create();
	g_autofree uint32_t *leaves = add_stacks(tree, filtered, labels, for_people);
	g_autofree uint32_t *places = find_places(tree, labels);
	guint count = tree->nodes->len;
	GArray *all = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct flame_box)), count);
	struct flame_box *boxes = (struct flame_box *)all->data;

	for (guint i = 0; i < filtered->entries->len; i++)
		weight_add(&boxes[places[leaves[i]]].self,
			   filtered_profile_entry(filtered, i)->weight);
	for (uint32_t node = 1; node < count; node++) {
		struct flame_box *box = &boxes[places[node]];

		box->label = labels_get(labels, stack_tree_node(tree, node)->frame);
		box->depth = boxes[places[stack_tree_node(tree, node)->parent]].depth + 1;
	}
	for (uint32_t node = count; --node > 0;) {
		struct flame_box *box = &boxes[places[node]];

		weight_add(&box->total, box->self);
		weight_add(&boxes[places[stack_tree_node(tree, node)->parent]].total, box->total);
	}
	for (guint i = 1; i < count; i++)
		boxes[i].start = boxes[i - 1].start + boxes[i - 1].self.period;
	return all;
}
