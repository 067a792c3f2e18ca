#include "profile/call_tree.h"

#include "base/compare.h"

/*
 * A tree is built from the top by splitting: all the chains that have come to a node are grouped by
 * their next frame, and only the groups above the threshold go on. The many light branches of a
 * large profile so cost one look each, and no memory.
 */

/* A place in one entry's stack. */
struct chain {
	uint32_t entry;
	uint32_t next; /* in the profile's frames */
};

struct group {
	struct weight weight;
	uint32_t class;
	uint32_t routine;
	uint32_t count;
	uint32_t start;
};

struct call_trees {
	const struct table *table;
	struct call_tree_options options;
	bool merge_tiers;
	struct routine_classes classes;
	GArray **chains;    /* by row id; NULL for a row that is too light to have a tree */
	uint32_t *group_of; /* by class, while a node is being split: its group's index plus one */
	GArray *groups;
	GArray *scratch;
	struct arena nodes;
};

static bool is_heavy(const struct call_trees *trees, uint64_t period, uint64_t parent)
{
	uint64_t whole = trees->options.relative ? parent : trees->table->total.period;

	return period >= (uint64_t)((double)whole * trees->options.threshold / 100);
}

static void add_chain(struct call_trees *trees, uint32_t *last_entries, uint32_t index,
		      uint32_t routine, uint32_t start)
{
	const struct table *table = trees->table;
	const struct profile_entry *entry = profile_entry(table->profile, index);
	const struct row *row = table_row_of(table, entry, routine);
	struct chain chain = { index, (uint32_t)entry->stack + start };

	if (!row || !trees->chains[row->id] || last_entries[row->id] == index + 1 ||
	    !filter_takes_routine(table->options.filter, profile_routine(table->profile, routine)))
		return;
	last_entries[row->id] = index + 1;
	g_array_append_val(trees->chains[row->id], chain);
}

static void gather_chains(struct call_trees *trees)
{
	const struct table *table = trees->table;
	g_autofree uint32_t *last_entries = g_new0(uint32_t, table->rows->len + 1);
	bool down = trees->options.callers_first;

	for (guint index = 0; index < table->profile->entries->len; index++) {
		const struct profile_entry *entry = profile_entry(table->profile, index);

		if (!table_takes_entry(table, entry))
			continue;
		if (!trees->options.callees_only)
			add_chain(trees, last_entries, index,
				  profile_sampled(table->profile, entry),
				  down ? entry->depth - 1 : 0);
		for (uint32_t i = 0; table->options.children && i < entry->depth; i++) {
			uint32_t frame = down ? entry->depth - 1 - i : i;

			add_chain(trees, last_entries, index,
				  profile_stack(table->profile, entry)[frame], frame);
		}
	}
}

struct call_trees *call_trees_create(const struct table *table,
				     const struct call_tree_options *options)
{
	struct call_trees *trees = g_new0(struct call_trees, 1);
	unsigned aspects = sort_keys_aspects(&table->options.keys);

	trees->table = table;
	trees->options = *options;
	trees->merge_tiers = (aspects & (BY_FUNCTION | BY_SYMBOL | BY_TIER)) == BY_FUNCTION;
	routine_classes_init(&trees->classes, table->profile->resolver,
			     trees->merge_tiers ? BY_FUNCTION : BY_SYMBOL);
	trees->group_of = g_new0(uint32_t, trees->classes.count + 1);
	trees->groups = g_array_new(FALSE, FALSE, sizeof(struct group));
	trees->scratch = g_array_new(FALSE, FALSE, sizeof(struct chain));
	trees->chains = g_new0(GArray *, table->rows->len + 1);
	for (guint i = 0; i < table->rows->len; i++) {
		const struct row *row = table->rows->pdata[i];

		if (is_heavy(trees, table_weight(table, row).period, 0))
			trees->chains[row->id] = g_array_new(FALSE, FALSE, sizeof(struct chain));
	}
	gather_chains(trees);
	return trees;
}

void call_trees_destroy(struct call_trees *trees)
{
	for (guint i = 0; i < trees->table->rows->len; i++)
		g_clear_pointer(&trees->chains[i], g_array_unref);
	routine_classes_deinit(&trees->classes);
	arena_deinit(&trees->nodes);
	g_array_unref(trees->groups);
	g_array_unref(trees->scratch);
	g_free(trees->group_of);
	g_free(trees->chains);
	g_free(trees);
}

bool call_trees_merge_tiers(const struct call_trees *trees)
{
	return trees->merge_tiers;
}

static uint32_t next_routine(const struct call_trees *trees, struct chain chain)
{
	return g_array_index(trees->table->profile->frames, uint32_t, chain.next);
}

static void weigh_groups(struct call_trees *trees, struct call_node *node,
			 const struct chain *chains, size_t count)
{
	g_array_set_size(trees->groups, 0);
	for (size_t i = 0; i < count; i++) {
		struct weight weight =
			profile_entry(trees->table->profile, chains[i].entry)->weight;
		uint32_t routine = next_routine(trees, chains[i]);

		if (routine == STACK_END) {
			weight_add(&node->own, weight);
			continue;
		}

		uint32_t class = trees->classes.of_routine[routine];

		if (!trees->group_of[class]) {
			struct group fresh = { .class = class, .routine = routine };

			trees->group_of[class] = g_array_append_val(trees->groups, fresh)->len;
		}

		struct group *group =
			&g_array_index(trees->groups, struct group, trees->group_of[class] - 1);

		weight_add(&group->weight, weight);
		group->count++;
	}
}

static int heavier_first(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return compare_u64(b->weight.period, a->weight.period);
}

static void keep_heavy_groups(struct call_trees *trees, const struct call_node *node)
{
	struct group *groups = (struct group *)trees->groups->data;
	guint kept = 0;

	for (guint i = 0; i < trees->groups->len; i++) {
		trees->group_of[groups[i].class] = 0;
		if (is_heavy(trees, groups[i].weight.period, node->total.period))
			groups[kept++] = groups[i];
	}
	g_array_sort(g_array_set_size(trees->groups, kept), heavier_first);
}

/* Moves the chains of the groups to the front, group by group, each one frame further on. */
static void arrange_chains(struct call_trees *trees, struct chain *chains, size_t count)
{
	struct group *groups = (struct group *)trees->groups->data;
	uint32_t step = trees->options.callers_first ? UINT32_MAX : 1, total = 0;

	for (guint i = 0; i < trees->groups->len; i++) {
		trees->group_of[groups[i].class] = i + 1;
		groups[i].start = total;
		total += groups[i].count;
	}
	if (trees->scratch->len < total)
		g_array_set_size(trees->scratch, total);
	for (size_t i = 0; i < count; i++) {
		uint32_t routine = next_routine(trees, chains[i]);
		uint32_t group = routine == STACK_END
					 ? 0
					 : trees->group_of[trees->classes.of_routine[routine]];

		if (group)
			g_array_index(trees->scratch, struct chain, groups[group - 1].start++) =
				(struct chain){ chains[i].entry, chains[i].next + step };
	}
	memcpy(chains, trees->scratch->data, total * sizeof(*chains));
	for (guint i = 0; i < trees->groups->len; i++)
		trees->group_of[groups[i].class] = 0;
}

static void split(struct call_trees *trees, struct call_node *node, struct chain *chains,
		  size_t count)
{
	weigh_groups(trees, node, chains, count);
	keep_heavy_groups(trees, node);
	if (!trees->groups->len)
		return;
	arrange_chains(trees, chains, count);
	node->child_count = trees->groups->len;
	node->children = arena_alloc(&trees->nodes, node->child_count * sizeof(*node));

	const struct group *groups =
		arena_copy(&trees->nodes, trees->groups->data, node->child_count * sizeof(*groups));

	for (size_t i = 0; i < node->child_count; chains += groups[i++].count) {
		node->children[i].routine =
			profile_routine(trees->table->profile, groups[i].routine);
		node->children[i].total = groups[i].weight;
		split(trees, &node->children[i], chains, groups[i].count);
	}
}

const struct call_node *call_trees_build(struct call_trees *trees, const struct row *row)
{
	const GArray *gathered = trees->chains[row->id];

	arena_deinit(&trees->nodes);

	struct call_node *root = arena_new(&trees->nodes, struct call_node);

	root->total = table_weight(trees->table, row);
	if (gathered) {
		g_autofree struct chain *chains =
			g_memdup2(gathered->data, gathered->len * sizeof(*chains));

		split(trees, root, chains, gathered->len);
	}
	return root;
}
