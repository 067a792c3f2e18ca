/* Builds one call tree at a time. Builders on several threads can share their source. */
#pragma once

#include "profile/call_tree.h"
#include "profile/stack_runs.h"

struct tree_source {
	const struct table *table;
	struct call_tree_options options;
	struct routine_classes classes; /* frames of one class are one node */
	struct stack_runs runs;
};

/* A run of stacks, and the level of the frame that comes next in them. */
struct chain {
	uint32_t first;
	uint32_t end;
	int32_t level;
	uint32_t group; /* while a node is being split */
};

struct tree_builder {
	const struct tree_source *source;
	uint32_t *group_of; /* by class, while a node is being split: its group's index plus one */
	GArray *groups;
	GArray *pieces; /* of struct chain */
	struct arena nodes;
};

static inline bool branch_is_heavy(const struct tree_source *source, uint64_t period,
				   uint64_t parent)
{
	uint64_t whole = source->options.relative ? parent : source->table->total.period;

	return period >= (uint64_t)((double)whole * source->options.threshold / 100);
}

void tree_builder_init(struct tree_builder *builder, const struct tree_source *source);
void tree_builder_deinit(struct tree_builder *builder);

/* The tree lies in `nodes`. `chains` may be NULL. */
struct call_node *tree_builder_build(struct tree_builder *builder, const struct row *row,
				     const GArray *chains);
