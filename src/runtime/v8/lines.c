#include "runtime/v8/lines.h"

#include "code/line_marks.h"
#include "runtime/v8/bytecode.h"
#include "runtime/v8/frame_states.h"
#include "runtime/v8/positions.h"

enum {
	DEEPEST_INLINING = 32,
	MOST_LINES = 1 << 18,
	MOST_INLINED = 4096,
	MOST_TEXT = 128 << 10, /* in one body */
};

/* A function that some of the code comes from. */
struct origin {
	const char *name; /* as an inlined one; NULL where it could not be read */
	const struct v8_script *script;
	uint32_t start;
	GArray *positions; /* of its bytecode, once they are needed */
};

struct inlined_call {
	struct origin *callee;
	struct position position;
	bool approximate;
};

struct builder {
	struct v8_lines *result;
	struct v8_heap *heap;
	struct script_cache *scripts;
	const struct v8_code *code; /* NULL for bytecode */
	struct origin own;
	struct intmap origins; /* by the index of their literal */
	GPtrArray *all_origins;
	struct inlined_call *calls; /* a position's `inlining` is an index in them */
	size_t call_count;
	size_t text_left;
};

static struct builder builder_begin(struct v8_lines *lines, struct v8_heap *heap,
				    const struct v8_function *function)
{
	lines->lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
	return (struct builder){ lines, heap, .own = { NULL, function->script, function->start },
				 .all_origins = g_ptr_array_new() };
}

void v8_lines_deinit(struct v8_lines *lines)
{
	g_clear_pointer(&lines->lines, g_array_unref);
	arena_deinit(&lines->names);
}

/* A `position` of -1 gives no line. */
static struct code_line line_at(uint32_t offset, const struct v8_script *script, int64_t position)
{
	int64_t column = 0;
	int64_t line = position < 0 ? 0 : script_line(script, (uint32_t)position, &column);

	return (struct code_line){ offset, (uint32_t)MAX(line, 0), script->file,
				   .column = line > 0 ? (uint32_t)MAX(column, 0) : 0 };
}

static void append(struct builder *builder, struct code_line line)
{
	g_array_append_val(builder->result->lines, line);
}

/* Of several entries for one offset, the last counts. Fails once there are too many. */
static bool begin_entry(struct builder *builder, uint32_t offset)
{
	GArray *lines = builder->result->lines;

	while (lines->len &&
	       g_array_index(lines, struct code_line, lines->len - 1).offset >= offset)
		g_array_set_size(lines, lines->len - 1);
	return lines->len < MOST_LINES && (!builder->code || offset < builder->code->size);
}

/* Listings show only the innermost line of an entry, so the others need no text. */
static void add_line(struct builder *builder, uint32_t offset, const struct origin *origin,
		     int64_t position, bool approximate)
{
	GArray *lines = builder->result->lines;
	struct code_line line = line_at(offset, origin->script, position);
	bool is_innermost = !lines->len ||
			    g_array_index(lines, struct code_line, lines->len - 1).offset != offset;
	g_autofree char *text =
		line.line && is_innermost && builder->text_left
			? v8_source_text(&origin->script->source, (uint32_t)position)
			: NULL;

	builder->text_left -= MIN(builder->text_left, text ? strlen(text) : 0);
	line.text = arena_string(&builder->result->names, text);
	line.inlined = origin->name;
	line.approximate = approximate && line.line;
	append(builder, line);
}

static struct origin *origin_of(struct builder *builder, int32_t literal)
{
	struct intmap_slot *slot = intmap_claim(&builder->origins, (uint32_t)literal);
	struct v8_heap *heap = builder->heap;

	if (slot->pointer)
		return slot->pointer;

	struct origin *origin = slot->pointer = arena_new(&builder->result->names, struct origin);
	uint64_t literals = v8_code_element(heap, builder->code, DEOPT_LITERALS);
	struct v8_function function;

	heap_type(heap, &literals);
	if (v8_function_read(
		    heap, builder->scripts,
		    literal < 0 ? v8_code_function(heap, builder->code)
				: heap_expect(heap, heap_element(heap, literals, (size_t)literal),
					      heap->layout.types.function),
		    &function)) {
		g_autofree char *text = v8_function_describe(&function, heap->layout.release);
		g_autofree char *name =
			g_strconcat(*function.name ? "" : "(anonymous)", text, NULL);

		*origin = (struct origin){ arena_string(&builder->result->names, name),
					   function.script, function.start };
		g_ptr_array_add(builder->all_origins, origin);
	}
	v8_function_deinit(&function);
	return origin;
}

/* Maglev may give a call the position of some earlier instruction. */
static void read_calls(struct builder *builder)
{
	struct element {
		uint64_t position;
		int32_t literal; /* or -1 for the function that was compiled */
	};
	g_autoptr(GByteArray) bytes = heap_bytes(
		builder->heap, v8_code_element(builder->heap, builder->code, DEOPT_INLINED));
	const struct element *all = bytes ? (const struct element *)bytes->data : NULL;

	builder->call_count = bytes ? MIN(bytes->len / sizeof(*all), MOST_INLINED) : 0;
	builder->calls = g_new(struct inlined_call, builder->call_count);
	for (size_t i = 0; i < builder->call_count; i++)
		builder->calls[i] = (struct inlined_call){ origin_of(builder, all[i].literal),
							   position_decode(all[i].position),
							   builder->code->tier == TIER_MAGLEV };
}

/* The call through which a position was inlined, or NULL. */
static struct inlined_call *call_of(const struct builder *builder, struct position position)
{
	return (size_t)position.inlining < builder->call_count ? &builder->calls[position.inlining]
							       : NULL;
}

/* Adds the chain from the innermost function outwards, or no line where a link is missing. */
static void add_chain(struct builder *builder, uint32_t offset, struct position position)
{
	bool approximate = false;

	for (int depth = 0; position.inlining >= 0; depth++) {
		const struct inlined_call *call = call_of(builder, position);

		if (!call || !call->callee->name || depth == DEEPEST_INLINING) {
			begin_entry(builder, offset);
			position.offset = -1;
			break;
		}
		add_line(builder, offset, call->callee, position.offset, approximate);
		position = call->position;
		approximate = call->approximate;
	}
	add_line(builder, offset, &builder->own, position.offset, approximate);
}

static void add_baseline(struct builder *builder)
{
	g_autoptr(GArray) positions = positions_of_bytecode(builder->heap, builder->code->data);
	g_autoptr(GArray) steps =
		positions->len ? v8_baseline_steps(builder->heap, builder->code) : NULL;
	int64_t last = builder->own.start;

	if (!steps)
		return;
	add_line(builder, 0, &builder->own, last, false);
	for (guint i = 0; i < steps->len; i++) {
		struct baseline_step step = g_array_index(steps, struct baseline_step, i);
		int64_t position = positions_find(positions, step.bytecode).offset;

		if (position != last && begin_entry(builder, step.code))
			add_line(builder, step.code, &builder->own, position, false);
		last = position;
	}
}

static struct origin *origin_in_state(struct builder *builder, const struct frame_state *state,
				      uint32_t level)
{
	return level ? origin_of(builder, (int32_t)state->frames[level].function) : &builder->own;
}

/* The offset in the source at which a frame of a state is, or -1. */
static int32_t position_in_state(struct builder *builder, const struct frame_state *state,
				 uint32_t level)
{
	struct origin *origin = origin_in_state(builder, state, level);
	const struct state_frame *frame = &state->frames[level];

	if (!origin->script)
		return -1;
	if (!origin->positions)
		origin->positions = positions_of_bytecode(
			builder->heap, frame_state_bytecode(builder->heap, builder->code, frame));
	return positions_find(origin->positions, frame->offset).offset;
}

/* Whether a position is in the same inlined functions as a state. */
static bool is_in_state(struct builder *builder, struct position position,
			const struct frame_state *state)
{
	for (uint32_t level = state->depth - 1; level; level--) {
		const struct inlined_call *call = call_of(builder, position);
		const struct origin *origin = origin_in_state(builder, state, level);

		if (!call || call->callee->script != origin->script ||
		    call->callee->start != origin->start)
			return false;
		position = call->position;
	}
	return position.inlining < 0;
}

/*
 * A state within an inlined function has the true positions of the calls that lead there. That of a
 * check may be from a little earlier, so it does not overrule another.
 */
static void correct_calls(struct builder *builder, const GArray *positions, const GArray *states)
{
	for (guint i = 0; i < states->len; i++) {
		const struct frame_state *state = &g_array_index(states, struct frame_state, i);
		struct position position = positions_find(positions, state->offset - 1);

		if (!is_in_state(builder, position, state))
			continue;
		for (uint32_t level = state->depth - 1; level-- > 0;) {
			struct inlined_call *call = call_of(builder, position);
			int32_t offset = position_in_state(builder, state, level);

			if (offset >= 0 && (call->approximate || state->is_call)) {
				call->position.offset = offset;
				call->approximate = false;
			}
			position = call->position;
		}
	}
}

/* Adds the outermost `depth` frames of a state. */
static void add_state(struct builder *builder, uint32_t offset, const struct frame_state *state,
		      uint32_t depth, bool approximate)
{
	if (!begin_entry(builder, offset))
		return;
	while (depth-- > 0) {
		const struct origin *origin = origin_in_state(builder, state, depth);
		int64_t position = position_in_state(builder, state, depth);

		if (origin->script)
			add_line(builder, offset, origin, position < 0 ? origin->start : position,
				 approximate || position < 0);
		else
			begin_entry(builder, offset);
	}
}

/* How many frames of two states are the same calls of the same functions. */
static uint32_t shared_depth(const struct frame_state *a, const struct frame_state *b)
{
	uint32_t depth = 1;

	while (depth < MIN(a->depth, b->depth) &&
	       a->frames[depth - 1].offset == b->frames[depth - 1].offset &&
	       a->frames[depth].function == b->frames[depth].function)
		depth++;
	return depth;
}

/*
 * Only calls are exact. The code between two states gets the lines of the second, and only those
 * inlined functions that both are in.
 */
static void add_states(struct builder *builder, const GArray *states)
{
	const struct frame_state *all = (const struct frame_state *)states->data;

	for (guint i = 0; i < states->len; i++) {
		const struct frame_state *state = &all[i];

		add_state(builder, i ? state[-1].offset : 0, state,
			  i ? shared_depth(&state[-1], state) : 1, true);
		if (state->is_call)
			add_state(builder, state->offset - 1, state, state->depth, false);
		if (i + 1 == states->len)
			add_state(builder, state->offset, state, 1, true);
	}
}

/* A call's last byte gets the place that its state has, where Maglev's may be an earlier one. */
static void add_positions(struct builder *builder, const GArray *entries, const GArray *states)
{
	const struct position_entry *all = (const struct position_entry *)entries->data;
	guint next = 0;

	for (guint i = 0; i < entries->len && begin_entry(builder, all[i].offset); i++) {
		uint32_t end = i + 1 < entries->len ? all[i + 1].offset : UINT32_MAX;

		add_chain(builder, all[i].offset, all[i].position);
		for (; states && next < states->len; next++) {
			const struct frame_state *state =
				&g_array_index(states, struct frame_state, next);

			if (state->offset > end)
				break;
			if (!state->is_call || state->offset <= all[i].offset)
				continue;
			add_state(builder, state->offset - 1, state, state->depth, false);
			if (begin_entry(builder, state->offset))
				add_chain(builder, state->offset, all[i].position);
		}
	}
}

/* Maglev gives its prologue no position, and in node 24 it gives none at all. */
static void add_optimised(struct builder *builder)
{
	g_autoptr(GArray) positions = positions_of_code(builder->heap, builder->code->object);
	g_autoptr(GArray) states = builder->scripts->is_brief
					   ? g_array_new(FALSE, FALSE, sizeof(struct frame_state))
					   : frame_states_read(builder->heap, builder->code);

	add_line(builder, 0, &builder->own, builder->own.start, true);
	if (positions->len) {
		read_calls(builder);
		correct_calls(builder, positions, states);
		add_positions(builder, positions, states);
	} else {
		builder->result->hides_inlined = v8_code_has_inlined(builder->heap, builder->code);
		add_states(builder, states);
	}
}

static void mark_script(struct builder *builder, struct intmap *marked,
			const struct v8_script *script)
{
	struct intmap_slot *slot = intmap_claim(marked, (uintptr_t)script);

	if (!slot->value++ && script->file[0] == '/' && script->source.length)
		append(builder, (struct code_line){ MARK_SCRIPT_LENGTH, 0, script->file,
						    .column = script->source.length });
}

static void add_marks(struct builder *builder)
{
	struct origin **origins = (struct origin **)builder->all_origins->pdata;
	guint count = builder->all_origins->len;
	struct intmap marked = { 0 };
	struct code_line line;

	for (guint i = 0; i < count; i++)
		mark_script(builder, &marked, origins[i]->script);
	mark_script(builder, &marked, builder->own.script);
	intmap_deinit(&marked);
	for (guint i = 0; builder->heap->layout.release->has_short_symbols && i < count; i++) {
		line = line_at(MARK_INLINED_START, origins[i]->script, origins[i]->start);
		line.inlined = origins[i]->name;
		append(builder, line);
	}
	line = line_at(MARK_START, builder->own.script, builder->own.start);
	line.approximate = true;
	append(builder, line);
}

static void builder_finish(struct builder *builder)
{
	if (!builder->result->lines->len)
		add_line(builder, 0, &builder->own, builder->own.start, true);
	add_marks(builder);
	g_ptr_array_add(builder->all_origins, &builder->own);
	for (guint i = 0; i < builder->all_origins->len; i++) {
		struct origin *origin = builder->all_origins->pdata[i];

		g_clear_pointer(&origin->positions, g_array_unref);
	}
	g_ptr_array_unref(builder->all_origins);
	intmap_deinit(&builder->origins);
	g_free(builder->calls);
}

void v8_lines_of_code(struct v8_lines *lines, struct v8_heap *heap, struct script_cache *scripts,
		      const struct v8_code *code, const struct v8_function *function)
{
	struct builder builder = builder_begin(lines, heap, function);

	builder.scripts = scripts;
	builder.code = code;
	builder.text_left = scripts->is_brief ? 0 : MOST_TEXT;
	if (v8_code_is_optimised(code))
		add_optimised(&builder);
	else if (!scripts->is_brief)
		add_baseline(&builder);
	builder_finish(&builder);
}

void v8_lines_of_bytecode(struct v8_lines *lines, struct v8_heap *heap, uint64_t bytecode,
			  const struct v8_function *function)
{
	struct builder builder = builder_begin(lines, heap, function);
	g_autoptr(GArray) positions = positions_of_bytecode(heap, bytecode);

	add_positions(&builder, positions, NULL);
	builder_finish(&builder);
}
