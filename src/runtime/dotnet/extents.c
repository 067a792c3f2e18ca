#include "runtime/dotnet/extents.h"

#include "base/intmap.h"
#include "base/search.h"
#include "runtime/dotnet/code_flow.h"
#include "runtime/dotnet/delegate_code.h"
#include "runtime/dotnet/il.h"

enum {
	LARGEST_STUDIED = 256 << 10,
	/* Each pass over the code takes what is certain across one more backward jump. */
	PASSES = 2,
};

#define NO_NODE UINT32_MAX

/* What is known of an instruction. */
struct place {
	uint32_t stretch;
	uint32_t node; /* the innermost that it is certain to be in */
};

struct trimmer {
	const struct code_map *map;
	const struct line_sources *sources;
	struct definition root;
	uint64_t address;
	struct intmap outlines; /* by node, plus 1 */
	bool *has_code;		/* by node */
	const struct step *steps;
	struct place *places; /* by step */
	size_t count;
};

static uint32_t parent_of(const struct trimmer *trimmer, uint32_t node)
{
	return code_map_node(trimmer->map, node)->parent;
}

static uint32_t depth_of(const struct trimmer *trimmer, uint32_t node)
{
	return code_map_node(trimmer->map, node)->depth;
}

static uint32_t deeper(const struct trimmer *trimmer, uint32_t a, uint32_t b)
{
	return depth_of(trimmer, a) >= depth_of(trimmer, b) ? a : b;
}

static uint32_t common_caller(const struct trimmer *trimmer, uint32_t a, uint32_t b)
{
	while (a != b) {
		if (deeper(trimmer, a, b) == a && a)
			a = parent_of(trimmer, a);
		else
			b = parent_of(trimmer, b);
	}
	return a;
}

/* The child of `outer` that `node` is in. */
static uint32_t child_towards(const struct trimmer *trimmer, uint32_t outer, uint32_t node)
{
	while (parent_of(trimmer, node) != outer)
		node = parent_of(trimmer, node);
	return node;
}

/* NULL where it is not known. */
static const char *name_of(const struct trimmer *trimmer, uint64_t method)
{
	struct definition definition;

	if (!method || !inlinees_find(trimmer->sources->inlinees, method, &definition))
		return NULL;

	const struct metadata *metadata =
		modules_metadata(trimmer->sources->modules, definition.module);

	return metadata ? il_method_name(metadata, definition.token) : NULL;
}

/* NULL where the IL is not to be had. */
static const struct il_outline *outline_of(struct trimmer *trimmer, uint32_t node)
{
	struct il_outline *outline = intmap_pointer(&trimmer->outlines, node + 1);
	struct definition definition = trimmer->root;

	if (outline || remote_is_cut_off(trimmer->sources->reader) ||
	    (node && !inlinees_find(trimmer->sources->inlinees,
				    code_map_node(trimmer->map, node)->method, &definition)))
		return outline;
	outline = modules_outline(trimmer->sources->modules, definition.module, definition.token);
	if (outline)
		intmap_claim(&trimmer->outlines, node + 1)->pointer = outline;
	return outline;
}

/* The offset of the first or the last call of a name in some IL, or IL_NONE. */
static uint32_t find_call(const struct il_outline *outline, const char *name, bool last)
{
	for (guint i = 0; outline && name && i < outline->calls->len; i++) {
		const struct il_call *call = &g_array_index(outline->calls, struct il_call,
							    last ? outline->calls->len - 1 - i : i);

		if (strcmp(call->name, name) == 0)
			return call->offset;
	}
	return IL_NONE;
}

/* The earliest or the latest offset in a node's IL that a stretch within it can come from. */
static uint32_t position_in(struct trimmer *trimmer, uint32_t node, const struct stretch *stretch,
			    bool latest)
{
	if (stretch->node == node)
		return stretch->il_offset < IL_RESULT ? stretch->il_offset : IL_NONE;

	uint32_t child = child_towards(trimmer, node, stretch->node);

	return find_call(outline_of(trimmer, node),
			 name_of(trimmer, code_map_node(trimmer->map, child)->method), latest);
}

/*
 * The node that code stays in on its way from one stretch to the start of another. Where that is
 * an earlier statement and the method has no loop, it has been left and entered again.
 */
static uint32_t node_kept(struct trimmer *trimmer, const struct stretch *from,
			  const struct stretch *to)
{
	uint32_t node = common_caller(trimmer, from->node, to->node);

	if (!node || to->il_offset == IL_RESULT)
		return node;
	if (from->node != node && to->node != node &&
	    child_towards(trimmer, node, from->node) < child_towards(trimmer, node, to->node))
		return node;

	const struct il_outline *outline = outline_of(trimmer, node);
	uint32_t before = position_in(trimmer, node, from, true);
	uint32_t after = position_in(trimmer, node, to, false);

	if (after == IL_NONE)
		return 0;
	return after > before || (outline && after && after >= outline->loop_start) ? node : 0;
}

static const struct stretch *stretch_of(const struct trimmer *trimmer, size_t step)
{
	return code_map_stretch(trimmer->map, trimmer->places[step].stretch);
}

/* The node that an instruction is certain to be in, given that it can lead to another. */
static uint32_t node_before(struct trimmer *trimmer, size_t step, size_t next)
{
	if (next >= trimmer->count)
		return 0;

	const struct stretch *from = stretch_of(trimmer, step), *to = stretch_of(trimmer, next);

	if (to->offset == trimmer->steps[next].offset &&
	    (!to->is_continued || to->il_offset == IL_RESULT))
		return remote_is_cut_off(trimmer->sources->reader) ? 0
								   : node_kept(trimmer, from, to);
	return stretches_share_statement(from, to)
		       ? common_caller(trimmer, from->node, trimmer->places[next].node)
		       : 0;
}

/* The count of the steps where none begins there. */
static size_t step_at(const struct trimmer *trimmer, int64_t offset)
{
	size_t step = search_first(i, 0, trimmer->count, trimmer->steps[i].offset >= offset);

	return step < trimmer->count && trimmer->steps[step].offset == offset ? step
									      : trimmer->count;
}

static void follow_flow(struct trimmer *trimmer)
{
	for (size_t i = trimmer->count; i--;) {
		const struct step *step = &trimmer->steps[i];
		uint32_t node = stretch_of(trimmer, i)->certain_node;

		if (!stretch_of(trimmer, i)->node)
			continue;
		if (step->kind != STEP_JUMP && step->kind != STEP_END)
			node = deeper(trimmer, node, node_before(trimmer, i, i + 1));
		if (step->kind == STEP_JUMP || step->kind == STEP_BRANCH)
			node = deeper(trimmer, node,
				      node_before(trimmer, i, step_at(trimmer, step->target)));
		trimmer->places[i].node = node;
	}
}

/* Whether a node can make a call once a stretch has begun. Without its IL, it can make any. */
static bool may_call(struct trimmer *trimmer, uint32_t node, const struct stretch *stretch,
		     const char *name)
{
	const struct il_outline *outline = outline_of(trimmer, node);
	uint32_t last = find_call(outline, name, true);

	if (last == IL_NONE || !trimmer->has_code[node])
		return last != IL_NONE || !outline;

	uint32_t position = position_in(trimmer, node, stretch, false);

	return position == IL_NONE || last >= position;
}

/*
 * The outermost frame of a stretch that can have made a call, by itself or in an inlined method
 * that has no stretch. It is sought within `certain` first.
 */
static uint32_t caller_of(struct trimmer *trimmer, const struct stretch *stretch, uint32_t certain,
			  const char *name)
{
	uint32_t within = NO_NODE, outside = NO_NODE;

	for (uint32_t node = 0; node < trimmer->map->nodes->len; node++) {
		if (node && !depth_of(trimmer, node))
			continue;

		uint32_t frame = common_caller(trimmer, node, stretch->node);
		uint32_t *found = deeper(trimmer, frame, certain) == frame ? &within : &outside;

		if ((frame != node && trimmer->has_code[node]) ||
		    !may_call(trimmer, node, stretch, name))
			continue;
		if (!outline_of(trimmer, node))
			frame = common_caller(trimmer, frame, certain);
		*found = *found == NO_NODE ? frame : common_caller(trimmer, *found, frame);
	}
	return within != NO_NODE ? within : outside != NO_NODE ? outside : certain;
}

/* Gives whether a call has lost a frame. */
static bool place_calls(struct trimmer *trimmer)
{
	struct remote_reader *reader = trimmer->sources->reader;
	bool has_lost = false;

	for (size_t i = 0; i < trimmer->count; i++) {
		const struct stretch *stretch = stretch_of(trimmer, i);
		uint32_t *node = &trimmer->places[i].node;

		if (trimmer->steps[i].kind != STEP_CALL || !stretch->node)
			continue;

		const char *name = name_of(
			trimmer, code_flow_callee(reader, trimmer->address, &trimmer->steps[i]));

		if (name && !remote_is_cut_off(reader))
			*node = caller_of(trimmer, stretch, *node, name);
		has_lost |= *node != stretch->node;
	}
	return has_lost;
}

/* The compiler may have left out the start of the caller's next statement too. */
static struct stretch given_to(struct stretch stretch, uint32_t node)
{
	if (node == stretch.node)
		return stretch;
	stretch.doubted_node = stretch.node;
	stretch.node = node;
	stretch.il_offset = node ? IL_NONE : stretch.root_il_offset;
	stretch.is_approximate |= !node;
	return stretch;
}

static GArray *split_stretches(const struct trimmer *trimmer)
{
	GArray *stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	const struct place *places = trimmer->places;

	for (size_t i = 0; i < trimmer->count; i++) {
		if (i && places[i].stretch == places[i - 1].stretch &&
		    places[i].node == places[i - 1].node)
			continue;

		struct stretch stretch = given_to(*stretch_of(trimmer, i), places[i].node);

		stretch.offset = trimmer->steps[i].offset;
		g_array_append_val(stretches, stretch);
	}
	return stretches;
}

static bool trim_by_code(struct trimmer *trimmer, struct code_map *map, const GArray *steps)
{
	g_autofree struct place *places = g_new0(struct place, steps->len);
	g_autofree bool *has_code = code_map_nodes_with_code(map);

	trimmer->steps = (const void *)steps->data;
	trimmer->count = steps->len;
	trimmer->places = places;
	trimmer->has_code = has_code;
	for (guint i = 0; i < steps->len; i++)
		places[i].stretch = code_map_stretch_at(map, trimmer->steps[i].offset);
	for (int pass = 0; pass < PASSES; pass++)
		follow_flow(trimmer);

	bool has_lost = place_calls(trimmer);
	GArray *stretches = split_stretches(trimmer);

	g_array_unref(map->stretches);
	map->stretches = stretches;
	return has_lost;
}

/* Whether a stretch's IL runs straight on to that of the next. */
static bool runs_into(struct trimmer *trimmer, const struct stretch *from, const struct stretch *to)
{
	const struct il_outline *outline = outline_of(trimmer, from->node);

	if (!outline || from->node != to->node || to->il_offset <= from->il_offset ||
	    to->il_offset >= IL_RESULT)
		return false;

	const uint32_t *jumps = (void *)outline->jumps->data;
	size_t next = search_first(i, 0, outline->jumps->len, jumps[i] >= from->il_offset);

	return next < outline->jumps->len && jumps[next] >= to->il_offset;
}

/* Without the code, any stretch may hold a call. */
static bool trim_by_il(struct trimmer *trimmer, struct code_map *map)
{
	bool has_lost = false;

	for (guint i = 0; i < map->stretches->len; i++) {
		struct stretch *stretch = code_map_stretch(map, i);

		if (!stretch->node ||
		    (i + 1 < map->stretches->len && runs_into(trimmer, stretch, stretch + 1)))
			continue;
		*stretch = given_to(*stretch, stretch->certain_node);
		has_lost = true;
	}
	return has_lost;
}

static GArray *read_steps(struct remote_reader *reader, uint64_t address, uint32_t size)
{
	if (!RUNS_X86 || size > LARGEST_STUDIED)
		return NULL;

	g_autofree uint8_t *bytes = g_malloc(size);

	return remote_read(reader, address, bytes, size) ? code_flow_steps(cursor_over(bytes, size))
							 : NULL;
}

bool extents_trim(struct code_map *map, const struct line_sources *sources, struct definition root,
		  uint64_t address, uint32_t size)
{
	if (map->nodes->len < 2 || !map->stretches->len)
		return false;

	struct trimmer trimmer = { map, sources, root, address };
	g_autoptr(GArray) steps = code_map_stretch(map, 0)->offset
					  ? NULL
					  : read_steps(sources->reader, address, size);
	bool has_lost = steps ? trim_by_code(&trimmer, map, steps) : trim_by_il(&trimmer, map);

	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&trimmer.outlines, slot));)
		il_outline_destroy(slot->pointer);
	intmap_deinit(&trimmer.outlines);
	return has_lost;
}
