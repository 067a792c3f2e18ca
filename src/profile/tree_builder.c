#include "profile/tree_builder.h"

#include "base/compare.h"

/*
 * A tree is built from the top by splitting: all the chains that have come to a node are grouped by
 * their next frame, and only the groups above the threshold go on. The many light branches of a
 * large profile so cost one look each, and no memory.
 */

enum {
	LOOK_AHEAD = 16
};

struct group {
	struct weight weight;
	uint32_t class;
	uint32_t routine;
	uint32_t index;
	uint32_t count;
};

void tree_builder_init(struct tree_builder *builder, const struct tree_source *source)
{
	*builder = (struct tree_builder){
		.source = source,
		.group_of = g_new0(uint32_t, source->classes.count + 1),
		.groups = g_array_new(FALSE, FALSE, sizeof(struct group)),
		.pieces = g_array_new(FALSE, FALSE, sizeof(struct chain)),
	};
}

void tree_builder_deinit(struct tree_builder *builder)
{
	arena_deinit(&builder->nodes);
	g_array_unref(builder->groups);
	g_array_unref(builder->pieces);
	g_free(builder->group_of);
}

static struct group *group_for(struct tree_builder *builder, uint32_t routine)
{
	uint32_t class = builder->source->classes.of_routine[routine];

	if (!builder->group_of[class]) {
		struct group fresh = { .class = class,
				       .routine = routine,
				       .index = builder->groups->len };

		builder->group_of[class] = g_array_append_val(builder->groups, fresh)->len;
	}
	return &g_array_index(builder->groups, struct group, builder->group_of[class] - 1);
}

/* Cuts the chains where their next frames differ. Gives the number of pieces. */
static size_t cut_chains(struct tree_builder *builder, const struct chain *chains, size_t count)
{
	const struct stack_runs *runs = &builder->source->runs;
	guint pieces = 0;

	for (size_t i = 0; i < count; i++) {
		const struct chain *chain = &chains[i];

		if (i + LOOK_AHEAD < count)
			prefetch(&runs->stacks[chain[LOOK_AHEAD].first + 1]);
		for (uint32_t first = chain->first, end; first < chain->end; first = end) {
			end = builder->source->options.callers_first
				      ? stack_runs_end(runs, first, chain->end, chain->level)
				      : chain->end;
			if (pieces == builder->pieces->len)
				g_array_set_size(builder->pieces, 2 * pieces + 1);
			g_array_index(builder->pieces, struct chain, pieces++) =
				(struct chain){ first, end, chain->level };
		}
	}
	return pieces;
}

/* Takes each piece a level on. Gives the number of those that have not ended. */
static size_t group_pieces(struct tree_builder *builder, struct call_node *node, size_t count)
{
	const struct stack_runs *runs = &builder->source->runs;
	struct chain *pieces = (struct chain *)builder->pieces->data;
	int32_t step = builder->source->options.callers_first ? 1 : -1;
	size_t kept = 0;

	g_array_set_size(builder->groups, 0);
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

		struct group *group = group_for(builder, routine);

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

static void keep_heavy_groups(struct tree_builder *builder, const struct call_node *node)
{
	struct group *groups = (struct group *)builder->groups->data;
	guint kept = 0;

	for (guint i = 0; i < builder->groups->len; i++) {
		builder->group_of[groups[i].class] = 0;
		if (branch_is_heavy(builder->source, groups[i].weight.period, node->total.period))
			groups[kept++] = groups[i];
	}
	g_array_sort(g_array_set_size(builder->groups, kept), heavier_first);
}

/* The pieces of the groups that were kept, group by group. */
static struct chain *arrange_pieces(const struct tree_builder *builder, size_t pieces,
				    guint all_groups)
{
	g_autofree size_t *places = g_new0(size_t, all_groups); /* plus one */
	size_t total = 0;

	for (guint i = 0; i < builder->groups->len; i++) {
		const struct group *group = &g_array_index(builder->groups, struct group, i);

		places[group->index] = total + 1;
		total += group->count;
	}

	struct chain *arranged = g_new0(struct chain, total);

	for (size_t i = 0; i < pieces; i++) {
		const struct chain *piece = &g_array_index(builder->pieces, struct chain, i);

		if (places[piece->group])
			arranged[places[piece->group]++ - 1] = *piece;
	}
	return arranged;
}

static void split(struct tree_builder *builder, struct call_node *node, const struct chain *chains,
		  size_t count)
{
	size_t pieces = group_pieces(builder, node, cut_chains(builder, chains, count));
	guint all_groups = builder->groups->len;

	keep_heavy_groups(builder, node);
	if (!builder->groups->len)
		return;
	node->child_count = builder->groups->len;
	node->children = arena_alloc(&builder->nodes, node->child_count * sizeof(*node));

	g_autofree struct chain *arranged = arrange_pieces(builder, pieces, all_groups);
	const struct group *groups = arena_copy(&builder->nodes, builder->groups->data,
						node->child_count * sizeof(*groups));

	chains = arranged;
	for (size_t i = 0; i < node->child_count; chains += groups[i++].count) {
		node->children[i].routine =
			profile_routine(builder->source->table->profile, groups[i].routine);
		node->children[i].total = groups[i].weight;
		split(builder, &node->children[i], chains, groups[i].count);
	}
}

struct call_node *tree_builder_build(struct tree_builder *builder, const struct row *row,
				     const GArray *chains)
{
	struct call_node *root = arena_new(&builder->nodes, struct call_node);

	root->total = table_weight(builder->source->table, row);
	if (chains)
		split(builder, root, (const struct chain *)chains->data, chains->len);
	return root;
}
