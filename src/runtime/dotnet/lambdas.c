#include "runtime/dotnet/lambdas.h"

#include "runtime/dotnet/delegate_code.h"

enum {
	LARGEST_STUDIED = 32 << 10,
	/* How many operations make a copy certain: in a statement where one is expected, or
	 * anywhere. */
	FEWEST_NEARBY = 2,
	FEWEST_ELSEWHERE = 4,
};

struct study {
	struct code_map *map;
	struct cursor body;
	const struct remote_reader *reader; /* for its budget */
};

static struct code_range range_of(const struct study *study, guint index)
{
	const struct stretch *stretch = code_map_stretch(study->map, index);

	return (struct code_range){ stretch->offset,
				    index + 1 < study->map->stretches->len
					    ? stretch[1].offset
					    : (uint32_t)cursor_remaining(&study->body) };
}

static bool is_within(const struct code_map *map, uint32_t node, uint32_t outer)
{
	while (node && node != outer)
		node = code_map_node(map, node)->parent;
	return node == outer;
}

/*
 * A method may have been inlined more than once. It is the node whose caller the guard lies in, or
 * else the only one. Gives 0 for none.
 */
static uint32_t node_of_method(const struct code_map *map, uint64_t method, uint32_t guard_node)
{
	uint32_t around = 0, any = 0, count = 0;

	for (uint32_t index = 1; index < map->nodes->len; index++) {
		const struct inline_node *node = code_map_node(map, index);

		if (node->method != method || !node->depth)
			continue;
		count += !any || code_map_node(map, any)->parent != node->parent;
		any = index;
		if (node->depth > code_map_node(map, around)->depth &&
		    is_within(map, guard_node, node->parent))
			around = index;
	}
	return around ?: count == 1 ? any : 0;
}

/* Makes a stretch begin at an offset, and gives its index. */
static guint split_at(struct code_map *map, uint32_t offset)
{
	guint index = code_map_stretch_at(map, offset);
	struct stretch rest = *code_map_stretch(map, index);

	if (rest.offset == offset)
		return index;
	rest.offset = offset;
	rest.is_continued = true;
	g_array_insert_val(map->stretches, index + 1, rest);
	return index + 1;
}

/* The lambda's own statements keep their places. */
static void claim(struct study *study, struct code_range range, uint32_t lambda)
{
	if (range.start >= range.end)
		return;

	struct code_map *map = study->map;
	guint first = split_at(map, range.start);
	guint end = range.end < cursor_remaining(&study->body) ? split_at(map, range.end)
							       : map->stretches->len;

	for (guint i = first; i < end; i++) {
		struct stretch *stretch = code_map_stretch(map, i);

		if (!is_within(map, stretch->node, lambda))
			*stretch = (struct stretch){ stretch->offset, lambda, IL_RESULT,
						     stretch->root_il_offset };
		if (!is_within(map, stretch->certain_node, lambda))
			stretch->certain_node = lambda;
	}
}

/* The compiler may have merged the join away, so the lambda also ends where another statement
 * begins. */
static struct code_range inlined_range(const struct study *study, const struct guard *guard,
				       uint32_t lambda)
{
	const struct code_map *map = study->map;
	const struct stretch *call = code_map_stretch(map, code_map_stretch_at(map, guard->offset));
	struct code_range range = guard->inlined;

	for (guint i = code_map_stretch_at(map, range.start); i < map->stretches->len; i++) {
		const struct stretch *stretch = code_map_stretch(map, i);

		if (stretch->offset >= range.end)
			break;
		if (!stretches_share_statement(stretch, call) && stretch->il_offset != IL_NONE &&
		    !is_within(map, stretch->node, lambda))
			return (struct code_range){ range.start,
						    MAX(stretch->offset, range.start) };
	}
	return range;
}

/*
 * A loop may have a second copy without the guard, for which the test is made once, before it.
 * There the lambda's code runs on from other code, mostly the guard's statement or the one before.
 */
static void claim_copies(struct study *study, const struct guard *guard, struct code_range original,
			 uint32_t lambda)
{
	struct code_map *map = study->map;
	guint index = code_map_stretch_at(map, guard->offset);
	struct stretch own = *code_map_stretch(map, index);

	while (index && stretches_share_statement(code_map_stretch(map, index), &own))
		index--;

	struct stretch before = *code_map_stretch(map, index);

	for (guint i = 0; i < map->stretches->len && !remote_is_cut_off(study->reader); i++) {
		const struct stretch *stretch = code_map_stretch(map, i);
		bool is_near = stretch->il_offset < IL_RESULT &&
			       (stretches_share_statement(stretch, &own) ||
				stretches_share_statement(stretch, &before));
		bool is_callers =
			is_within(map, stretch->node, code_map_node(map, lambda)->parent) &&
			!is_within(map, stretch->node, lambda) && stretch->il_offset < IL_RESULT;

		if (stretch->offset == own.offset || stretch->offset == before.offset ||
		    !(is_callers || stretch->il_offset == IL_NONE))
			continue;
		claim(study,
		      delegate_code_find_copy(study->body, original, range_of(study, i),
					      is_near ? FEWEST_NEARBY : FEWEST_ELSEWHERE),
		      lambda);
	}
}

static void continue_statement(struct stretch *stretch, struct stretch statement)
{
	statement.offset = stretch->offset;
	statement.is_continued = statement.is_approximate = true;
	*stretch = statement;
}

/*
 * The compiler gives no statement to the code after the join, which is the rest of the guard's. The
 * same goes for its copy in a loop without the guard.
 */
static void place_rest(struct study *study, const struct guard *guard)
{
	struct code_map *map = study->map;
	struct stretch own = *code_map_stretch(map, code_map_stretch_at(map, guard->offset));
	guint join = code_map_stretch_at(map, guard->join);

	if (own.il_offset >= IL_RESULT || guard->join >= cursor_remaining(&study->body) ||
	    code_map_stretch(map, join)->il_offset != IL_NONE)
		return;

	struct code_range rest = { guard->join, range_of(study, join).end };

	continue_statement(code_map_stretch(map, join), own);
	for (guint i = 0;
	     guard->is_tested_ahead && i < map->stretches->len && !remote_is_cut_off(study->reader);
	     i++) {
		if (code_map_stretch(map, i)->il_offset == IL_NONE &&
		    delegate_code_find_copy(study->body, rest, range_of(study, i), FEWEST_ELSEWHERE)
			    .end)
			continue_statement(code_map_stretch(map, i), own);
	}
}

void lambdas_claim_results(struct code_map *map, struct remote_reader *reader, uint64_t address,
			   uint32_t size)
{
	if (!RUNS_X86 || map->nodes->len < 2 || size > LARGEST_STUDIED || !map->stretches->len ||
	    code_map_stretch(map, 0)->offset)
		return;

	g_autofree uint8_t *bytes = g_malloc(size);

	if (!remote_read(reader, address, bytes, size))
		return;

	struct study study = { map, cursor_over(bytes, size), reader };
	g_autoptr(GArray) guards = delegate_code_guards(study.body);

	for (guint i = 0; i < guards->len && !remote_is_cut_off(reader); i++) {
		const struct guard *guard = &g_array_index(guards, struct guard, i);
		uint32_t lambda = node_of_method(
			map, delegate_code_method(reader, guard->entry),
			code_map_stretch(map, code_map_stretch_at(map, guard->offset))->node);

		if (!lambda)
			continue;

		struct code_range range = inlined_range(&study, guard, lambda);

		claim(&study, range, lambda);
		if (guard->is_tested_ahead)
			claim_copies(&study, guard, range, lambda);
		place_rest(&study, guard);
	}
}
