#include "view/browser/outline.h"

#include "profile/call_tree.h"
#include "view/cells.h"

enum fold {
	FOLD_UNSET,
	FOLD_CLOSED,
	FOLD_OPEN,
	FOLD_DEEP, /* and so is all below it */
};

struct builder {
	struct outline *outline;
	const struct table *table;
	double threshold;
	GArray *lines;
	GString *scratch;
	struct call_trees *trees[2]; /* of callees and of callers, made on first use */
	const struct row *row;
};

void outline_deinit(struct outline *outline)
{
	g_free(outline->lines);
	intmap_deinit(&outline->folds);
}

static uint64_t extend_key(uint64_t key, const char *text)
{
	for (const char *at = text; *at; at++)
		key = (key ^ (unsigned char)*at) * 0x100000001b3;
	return hash_u64(key + 1);
}

/* A native symbol counts as it is stored, which spares demangling rows that are never seen. */
static uint64_t key_of_row(const struct builder *builder, const struct row *row)
{
	const struct sort_keys *keys = &builder->table->options.keys;
	uint64_t key = 0;

	for (unsigned k = 0; k < keys->count; k++) {
		if (keys->keys[k] == SORT_SYMBOL && row->routine->symbol && !row->routine->inlined)
			key = extend_key(key + row->routine->place, row->routine->symbol->name);
		else
			key = extend_key(key, row_cell(row, keys->keys[k], builder->scratch));
	}
	return key;
}

/* Gives how the line is folded: as the user left it, or else as `usual`. */
static enum fold add_line(struct builder *builder, struct outline_line line, enum fold usual)
{
	enum fold chosen = intmap_get(&builder->outline->folds, line.key);
	enum fold fold = !line.foldable ? FOLD_CLOSED : chosen ? chosen : usual;

	line.row = builder->row;
	line.open = fold != FOLD_CLOSED;
	g_array_append_val(builder->lines, line);
	return fold;
}

static struct outline_line frame_line(const struct builder *builder, enum line_kind kind,
				      const struct call_node *node, unsigned depth, uint64_t above)
{
	return (struct outline_line){
		.kind = kind,
		.foldable = kind == LINE_BRANCH && node->child_count,
		.depth = depth,
		.routine = node->routine,
		.weight = node->total,
		.key = extend_key(above, frame_label(node->routine, builder->outline->merge_tiers,
						     builder->scratch)),
	};
}

static void add_branches(struct builder *builder, const struct call_node *parent, unsigned depth,
			 uint64_t above, enum fold usual)
{
	for (size_t i = 0; i < parent->child_count; i++) {
		const struct call_node *node = &parent->children[i];
		struct outline_line line = frame_line(builder, LINE_BRANCH, node, depth, above);
		enum fold fold = add_line(builder, line, usual);

		if (fold == FOLD_CLOSED)
			continue;
		while (call_node_runs_on(node)) {
			node = node->children;
			line = frame_line(builder, LINE_RUN, node, depth, line.key);
			add_line(builder, line, FOLD_CLOSED);
		}
		add_branches(builder, node, depth + 1, line.key,
			     fold == FOLD_DEEP ? FOLD_DEEP : FOLD_CLOSED);
	}
}

static const struct call_node *tree_of_row(struct builder *builder, bool callees)
{
	const struct table *table = builder->table;
	struct call_trees **trees = &builder->trees[callees];

	if (!*trees)
		*trees = call_trees_create(table, &(struct call_tree_options){
							  .callers_first = callees,
							  .callees_only = callees,
							  .threshold = builder->threshold,
						  });
	builder->outline->merge_tiers = call_trees_merge_tiers(*trees);

	const struct call_node *root = call_trees_build(*trees, builder->row);
	bool row_is_function = sort_keys_aspects(&table->options.keys) & (BY_SYMBOL | BY_FUNCTION);

	return row_is_function && root->child_count == 1 ? root->children : root;
}

static void add_tree(struct builder *builder, enum line_kind kind, uint64_t above, enum fold fold)
{
	const struct call_node *root = tree_of_row(builder, kind == LINE_CALLEES);
	struct outline_line heading = { .kind = kind,
					.routine = builder->row->routine,
					.key = hash_u64(above + kind) };

	if (!root->child_count)
		return;
	add_line(builder, heading, FOLD_CLOSED);
	/* A lone caller offers no choice, so the way on is shown at once. */
	add_branches(builder, root, 0, heading.key,
		     fold == FOLD_DEEP || (kind == LINE_CALLERS && root->child_count == 1)
			     ? fold
			     : FOLD_CLOSED);
}

static void add_row(struct builder *builder, const struct row *row)
{
	const struct table *table = builder->table;
	struct outline_line line = {
		.kind = LINE_ROW,
		.routine = row->routine,
		.weight = table_weight(table, row),
		.key = key_of_row(builder, row),
	};

	line.foldable =
		table->profile->options.stacks &&
		weight_percent(line.weight.period, table->total.period) >= builder->threshold;
	builder->row = row;

	enum fold fold =
		add_line(builder, line, builder->outline->all_open ? FOLD_DEEP : FOLD_CLOSED);

	if (fold != FOLD_CLOSED && table->options.children)
		add_tree(builder, LINE_CALLEES, line.key, fold);
	if (fold != FOLD_CLOSED)
		add_tree(builder, LINE_CALLERS, line.key, fold);
}

void outline_build(struct outline *outline, const struct table *table, size_t rows,
		   double threshold)
{
	g_autoptr(GString) scratch = g_string_new(NULL);
	struct builder builder = { outline, table, threshold,
				   g_array_new(FALSE, FALSE, sizeof(struct outline_line)),
				   scratch };

	for (size_t i = 0; i < rows; i++)
		add_row(&builder, table->rows->pdata[i]);
	g_clear_pointer(&builder.trees[0], call_trees_destroy);
	g_clear_pointer(&builder.trees[1], call_trees_destroy);
	g_free(outline->lines);
	outline->count = (int)builder.lines->len;
	outline->lines = (struct outline_line *)g_array_free(builder.lines, FALSE);
}

void outline_toggle(struct outline *outline, const struct outline_line *line, bool all_below)
{
	intmap_claim(&outline->folds, line->key)->value = line->open  ? FOLD_CLOSED
							  : all_below ? FOLD_DEEP
								      : FOLD_OPEN;
}

void outline_fold_all(struct outline *outline, bool open)
{
	intmap_deinit(&outline->folds);
	outline->all_open = open;
}

int outline_find(const struct outline *outline, uint64_t key)
{
	for (int i = 0; i < outline->count; i++) {
		if (outline->lines[i].key == key)
			return i;
	}
	return -1;
}
