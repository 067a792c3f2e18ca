/*
 * Which method's IL each stretch of a body comes from. The compiler has two accounts of that. The
 * IL map has only the outermost method, but knows prologues and the code that belongs to no
 * statement. The rich debug information has the tree of inlined methods, and their statements.
 */
#pragma once

#include "base/cursor.h"

#include <glib.h>

/* In place of an offset in the IL. The runtime defines the first three. */
#define IL_NONE UINT32_C(0xffffffff)
#define IL_PROLOGUE UINT32_C(0xfffffffe)
#define IL_EPILOGUE UINT32_C(0xfffffffd)
#define IL_RESULT UINT32_C(0xfffffffc) /* the expression that an inlined method returns */

/*
 * A method in the inline tree. Node 0 is the body's own, and the rest are in the order of inlining.
 */
struct inline_node {
	uint64_t method;
	uint32_t parent;
	uint32_t depth; /* 0 for the root, and for a node that the root does not lead to */
};

/* It reaches up to the next. */
struct stretch {
	uint32_t offset;
	uint32_t node;
	uint32_t il_offset;
	uint32_t root_il_offset; /* of the statement in node 0 that it belongs to */
	uint32_t certain_node;	 /* one that all of it is known to be in, which may be 0 */
	uint32_t doubted_node; /* the one that the compiler named, where that is not `node`; or 0 */
	bool is_continued;     /* no statement begins here */
	bool is_approximate;   /* its statement may be a nearby one */
};

struct code_map {
	GArray *nodes;	   /* empty without rich debug information */
	GArray *stretches; /* by rising offset */
};

/*
 * `il_map` is the event from its count on. Either cursor may be empty, and what is damaged is too.
 */
void code_map_init(struct code_map *map, struct cursor il_map, struct cursor rich, uint32_t size);
void code_map_deinit(struct code_map *map);

/* The index of the stretch that holds an offset. The first one must begin with the body. */
guint code_map_stretch_at(const struct code_map *map, uint32_t offset);

/* For each node, whether a stretch is within it. The result is for g_free(). */
bool *code_map_nodes_with_code(const struct code_map *map);

static inline bool stretches_share_statement(const struct stretch *a, const struct stretch *b)
{
	return a->node == b->node && a->il_offset == b->il_offset;
}

static inline struct inline_node *code_map_node(const struct code_map *map, uint32_t index)
{
	return &g_array_index(map->nodes, struct inline_node, index);
}

static inline struct stretch *code_map_stretch(const struct code_map *map, uint32_t index)
{
	return &g_array_index(map->stretches, struct stretch, index);
}
