#include "profile/call_tree.h"

#include "base/compare.h"
#include "profile/stack_runs.h"

/*
 * A tree is built from the top by splitting: all the chains that have come to a node are grouped by
 * their next frame, and only the groups above the threshold go on. The many light branches of a
 * large profile so cost one look each, and no memory.
 */

enum {
	LOOK_AHEAD = 16
};

/* A run of stacks, and the level of the frame that comes next in them. */
struct chain {
	uint32_t first;
	uint32_t end;
	int32_t level;
	uint32_t group; /* while a node is being split */
};

struct group {
	struct weight weight;
	uint32_t class;
	uint32_t routine;
	uint32_t index;
	uint32_t count;
};

/* Where the tree of a row begins. */
struct roots {
	GArray *chains; /* NULL for a row that is too light to have a tree */
	uint32_t end;	/* that of the last chain */
};

struct call_trees {
	const struct table *table;
	struct call_tree_options options;
	bool merge_tiers;
	struct routine_classes classes;
	struct stack_runs runs;
	struct roots *roots; /* by row id */
	bool *has_tree;	     /* by the table's classes of routines: whether any row of it has one */
	uint32_t *group_of;  /* by class, while a node is being split: its group's index plus one */
	GArray *groups;
	GArray *pieces; /* of struct chain */
	struct arena nodes;
};

static bool is_heavy(const struct call_trees *trees, uint64_t period, uint64_t parent)
{
	uint64_t whole = trees->options.relative ? parent : trees->table->total.period;

	return period >= (uint64_t)((double)whole * trees->options.threshold / 100);
}

/* NULL where a frame begins no tree. */
static struct roots *roots_of(const struct call_trees *trees, const struct profile_entry *entry,
			      uint32_t routine)
{
	const struct table *table = trees->table;
	const struct row *row = trees->has_tree[table->classes.of_routine[routine]]
					? table_row_of(table, entry, routine)
					: NULL;

	if (!row || !trees->roots[row->id].chains ||
	    !filter_takes_routine(table->options.filter, profile_routine(table->profile, routine)))
		return NULL;
	return &trees->roots[row->id];
}

/* A stack counts once for a row, however often the row's function is in it. */
static void add_root(const struct call_trees *trees, struct roots *roots, uint32_t stack,
		     int32_t level)
{
	if (!roots || roots->end > stack)
		return;

	struct chain *last = (struct chain *)roots->chains->data + roots->chains->len;

	if (roots->end == stack && trees->runs.stacks[stack].shared > (uint32_t)level &&
	    last[-1].level == level)
		last[-1].end++;
	else
		g_array_append_val(roots->chains, ((struct chain){ stack, stack + 1, level }));
	roots->end = stack + 1;
}

static void gather_roots(struct call_trees *trees)
{
	const struct table *table = trees->table;
	const struct stack_runs *runs = &trees->runs;
	g_autoptr(GPtrArray) by_level = g_ptr_array_new();
	bool down = trees->options.callers_first;

	for (uint32_t stack = 0; stack < runs->count; stack++) {
		const struct profile_entry *entry =
			profile_entry(table->profile, runs->stacks[stack].entry);
		int32_t depth = (int32_t)entry->depth;

		if (!trees->options.callees_only)
			add_root(trees,
				 roots_of(trees, entry, profile_sampled(table->profile, entry)),
				 stack, down ? 0 : depth - 1);
		if (!table->options.children)
			continue;
		if (by_level->len < entry->depth)
			g_ptr_array_set_size(by_level, depth);
		for (int32_t level = (int32_t)runs->stacks[stack].shared; level < depth; level++)
			by_level->pdata[level] =
				roots_of(trees, entry, stack_runs_frame(runs, stack, level));
		for (int32_t i = 0; i < depth; i++) {
			int32_t level = down ? i : depth - 1 - i;

			add_root(trees, by_level->pdata[level], stack, level);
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
	stack_runs_init(&trees->runs, table);
	trees->group_of = g_new0(uint32_t, trees->classes.count + 1);
	trees->groups = g_array_new(FALSE, FALSE, sizeof(struct group));
	trees->pieces = g_array_new(FALSE, FALSE, sizeof(struct chain));
	trees->roots = g_new0(struct roots, table->rows->len + 1);
	trees->has_tree = g_new0(bool, table->classes.count + 1);
	for (guint i = 0; i < table->rows->len; i++) {
		const struct row *row = table->rows->pdata[i];

		if (!is_heavy(trees, table_weight(table, row).period, 0))
			break;
		trees->roots[row->id].chains =
			g_array_sized_new(FALSE, FALSE, sizeof(struct chain), 1);
		trees->has_tree[table->classes.of_routine[row->routine->id]] = true;
	}
	gather_roots(trees);
	return trees;
}

void call_trees_destroy(struct call_trees *trees)
{
	for (guint i = 0; i < trees->table->rows->len; i++)
		g_clear_pointer(&trees->roots[i].chains, g_array_unref);
	routine_classes_deinit(&trees->classes);
	stack_runs_deinit(&trees->runs);
	arena_deinit(&trees->nodes);
	g_array_unref(trees->groups);
	g_array_unref(trees->pieces);
	g_free(trees->group_of);
	g_free(trees->has_tree);
	g_free(trees->roots);
	g_free(trees);
}

bool call_trees_merge_tiers(const struct call_trees *trees)
{
	return trees->merge_tiers;
}

static struct group *group_for(struct call_trees *trees, uint32_t routine)
{
	uint32_t class = trees->classes.of_routine[routine];

	if (!trees->group_of[class]) {
		struct group fresh = { .class = class,
				       .routine = routine,
				       .index = trees->groups->len };

		trees->group_of[class] = g_array_append_val(trees->groups, fresh)->len;
	}
	return &g_array_index(trees->groups, struct group, trees->group_of[class] - 1);
}

/* Cuts the chains where their next frames differ. Gives the number of pieces. */
static size_t cut_chains(struct call_trees *trees, const struct chain *chains, size_t count)
{
	const struct stack_runs *runs = &trees->runs;
	guint pieces = 0;

	for (size_t i = 0; i < count; i++) {
		const struct chain *chain = &chains[i];

		if (i + LOOK_AHEAD < count)
			prefetch(&runs->stacks[chain[LOOK_AHEAD].first + 1]);
		for (uint32_t first = chain->first, end; first < chain->end; first = end) {
			end = trees->options.callers_first
				      ? stack_runs_end(runs, first, chain->end, chain->level)
				      : chain->end;
			if (pieces == trees->pieces->len)
				g_array_set_size(trees->pieces, 2 * pieces + 1);
			g_array_index(trees->pieces, struct chain, pieces++) =
				(struct chain){ first, end, chain->level };
		}
	}
	return pieces;
}

/* Takes each piece a level on. Gives the number of those that have not ended. */
static size_t group_pieces(struct call_trees *trees, struct call_node *node, size_t count)
{
	const struct stack_runs *runs = &trees->runs;
	struct chain *pieces = (struct chain *)trees->pieces->data;
	int32_t step = trees->options.callers_first ? 1 : -1;
	size_t kept = 0;

	g_array_set_size(trees->groups, 0);
	for (size_t i = 0; i < count; i++) {
		struct chain piece = pieces[i];

		if (i + LOOK_AHEAD < count)
			prefetch(stack_runs_place(runs, pieces[i + LOOK_AHEAD].first,
						  pieces[i + LOOK_AHEAD].level));

		struct weight weight = stack_runs_weight(runs, piece.first, piece.end);
		uint32_t routine = stack_runs_frame(runs, piece.first, piece.level);

		if (routine == STACK_END) {
			weight_add(&node->own, weight);
			continue;
		}

		struct group *group = group_for(trees, routine);

		weight_add(&group->weight, weight);
		group->count++;
		pieces[kept++] =
			(struct chain){ piece.first, piece.end, piece.level + step, group->index };
	}
	return kept;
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

/* The pieces of the groups that were kept, group by group. */
static struct chain *arrange_pieces(const struct call_trees *trees, size_t pieces, guint all_groups)
{
	g_autofree size_t *places = g_new0(size_t, all_groups); /* plus one */
	size_t total = 0;

	for (guint i = 0; i < trees->groups->len; i++) {
		const struct group *group = &g_array_index(trees->groups, struct group, i);

		places[group->index] = total + 1;
		total += group->count;
	}

	struct chain *arranged = g_new0(struct chain, total);

	for (size_t i = 0; i < pieces; i++) {
		const struct chain *piece = &g_array_index(trees->pieces, struct chain, i);

		if (places[piece->group])
			arranged[places[piece->group]++ - 1] = *piece;
	}
	return arranged;
}

static void split(struct call_trees *trees, struct call_node *node, const struct chain *chains,
		  size_t count)
{
	size_t pieces = group_pieces(trees, node, cut_chains(trees, chains, count));
	guint all_groups = trees->groups->len;

	keep_heavy_groups(trees, node);
	if (!trees->groups->len)
		return;
	node->child_count = trees->groups->len;
	node->children = arena_alloc(&trees->nodes, node->child_count * sizeof(*node));

	g_autofree struct chain *arranged = arrange_pieces(trees, pieces, all_groups);
	const struct group *groups =
		arena_copy(&trees->nodes, trees->groups->data, node->child_count * sizeof(*groups));

	chains = arranged;
	for (size_t i = 0; i < node->child_count; chains += groups[i++].count) {
		node->children[i].routine =
			profile_routine(trees->table->profile, groups[i].routine);
		node->children[i].total = groups[i].weight;
		split(trees, &node->children[i], chains, groups[i].count);
	}
}

const struct call_node *call_trees_build(struct call_trees *trees, const struct row *row)
{
	const GArray *chains = trees->roots[row->id].chains;

	arena_deinit(&trees->nodes);

	struct call_node *root = arena_new(&trees->nodes, struct call_node);

	root->total = table_weight(trees->table, row);
	if (chains)
		split(trees, root, (const struct chain *)chains->data, chains->len);
	return root;
}
