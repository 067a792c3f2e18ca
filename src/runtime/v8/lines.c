#include "runtime/v8/lines.h"

#include "base/cursor.h"

enum {
	DEEPEST_INLINING = 32,
	MOST_LINES = 1 << 18,
	MOST_INLINED = 4096,
};

/* A place in the source of the function itself, or of one that was inlined into it. */
struct position {
	int64_t offset;	  /* or -1 */
	int32_t inlining; /* an index among those, or -1 */
};

/* An element of V8's array of inlined calls. */
struct inlined_call {
	uint64_t position; /* of the call */
	int32_t literal;   /* the index of the function, or -1 for the one that was compiled */
	uint32_t padding;
};

struct inlined_function {
	const char *name; /* NULL where it could not be read */
	const struct v8_script *script;
	uint64_t call;
};

/* Goes through a table, which holds the differences from one entry to the next. */
struct table {
	struct cursor bytes;
	bool has_unsigned_steps;
	uint32_t offset;
	uint64_t position;
};

void v8_lines_deinit(struct v8_lines *lines)
{
	g_clear_pointer(&lines->lines, g_array_unref);
	arena_deinit(&lines->names);
}

/* Bit 0 is set for a place in V8's own source. Both fields after it count from -1. */
static struct position decode(uint64_t bits)
{
	return (struct position){ bits & 1 ? -1 : (int64_t)(bits >> 1 & 0x3fffffff) - 1,
				  (int32_t)(bits >> 31 & 0xffff) - 1 };
}

/* The step's lowest bit, or its lowest two, say what kind of place it is. */
static bool table_next(struct table *table)
{
	uint64_t step = cursor_varint(&table->bytes), change = cursor_varint(&table->bytes);

	table->offset += (uint32_t)(step >> (table->has_unsigned_steps ? 2 : 1));
	table->position += change >> 1 ^ -(change & 1);
	return !table->bytes.overrun;
}

static struct table table_over(const struct v8_heap *heap, const GByteArray *bytes)
{
	return (struct table){ cursor_over(bytes ? bytes->data : NULL, bytes ? bytes->len : 0),
			       heap->layout.release->has_unsigned_steps };
}

static struct code_line line_at(uint32_t offset, const struct v8_script *script, int64_t position)
{
	int64_t line = position < 0 ? 0 : script_line(script, (uint32_t)position, NULL);

	return (struct code_line){ offset, (uint32_t)MAX(line, 0), script->file };
}

/* Of several entries for one offset, the last counts. */
static void begin_entry(struct v8_lines *lines, uint32_t offset)
{
	if (!lines->lines)
		lines->lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
	while (lines->lines->len &&
	       g_array_index(lines->lines, struct code_line, lines->lines->len - 1).offset >=
		       offset)
		g_array_set_size(lines->lines, lines->lines->len - 1);
}

static bool is_full(const struct v8_lines *lines)
{
	return lines->lines && lines->lines->len > MOST_LINES;
}

static GArray *read_inlined(struct v8_lines *lines, struct v8_heap *heap,
			    struct script_cache *scripts, const struct v8_code *code)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct inlined_function));
	g_autoptr(GByteArray) calls = heap_bytes(heap, v8_code_element(heap, code, DEOPT_INLINED));
	uint64_t literals = v8_code_element(heap, code, DEOPT_LITERALS);

	heap_type(heap, &literals);
	for (size_t i = 0; calls && i < MIN(calls->len / sizeof(struct inlined_call), MOST_INLINED);
	     i++) {
		const struct inlined_call *call = (const struct inlined_call *)calls->data + i;
		uint64_t shared =
			call->literal < 0
				? v8_code_function(heap, code)
				: heap_expect(heap,
					      heap_element(heap, literals, (size_t)call->literal),
					      heap->layout.types.function);
		struct inlined_function inlined = { .call = call->position };
		struct v8_function function;

		if (v8_function_read(heap, scripts, shared, &function)) {
			g_autofree char *text =
				v8_function_describe(&function, heap->layout.release);
			g_autofree char *name =
				g_strconcat(*function.name ? "" : "(anonymous)", text, NULL);

			inlined.name = arena_string(&lines->names, name);
			inlined.script = function.script;
		}
		v8_function_deinit(&function);
		g_array_append_val(all, inlined);
	}
	return all;
}

/* Adds the chain from the innermost function outwards, or no line where a link is missing. */
static void add_chain(struct v8_lines *lines, const GArray *inlined, const struct v8_script *own,
		      uint32_t offset, struct position position)
{
	begin_entry(lines, offset);
	for (int depth = 0; position.inlining >= 0; depth++) {
		const struct inlined_function *function =
			(guint)position.inlining < inlined->len
				? &g_array_index(inlined, struct inlined_function,
						 position.inlining)
				: NULL;

		if (!function || !function->name || depth == DEEPEST_INLINING) {
			begin_entry(lines, offset);
			position.offset = -1;
			break;
		}

		struct code_line line = line_at(offset, function->script, position.offset);

		line.inlined = function->name;
		g_array_append_val(lines->lines, line);
		position = decode(function->call);
	}

	struct code_line line = line_at(offset, own, position.offset);

	g_array_append_val(lines->lines, line);
}

void v8_lines_of_code(struct v8_lines *lines, struct v8_heap *heap, struct script_cache *scripts,
		      const struct v8_code *code, const struct v8_function *function)
{
	if (!v8_code_is_optimised(code))
		return;

	g_autoptr(GByteArray) bytes = heap_bytes(
		heap, heap_field(heap, code->object, heap->layout.release->code_positions));
	g_autoptr(GArray) inlined = read_inlined(lines, heap, scripts, code);

	for (struct table table = table_over(heap, bytes);
	     table_next(&table) && table.offset < code->size && !is_full(lines);)
		add_chain(lines, inlined, function->script, table.offset, decode(table.position));
}

/* The first entry is for the function's entry, at the offset -1. */
void v8_lines_of_bytecode(struct v8_lines *lines, struct v8_heap *heap, uint64_t bytecode,
			  const struct v8_function *function)
{
	uint64_t array = heap_field(heap, bytecode, heap->layout.release->bytecode_positions);
	uint32_t type = heap_type(heap, &array);
	g_autoptr(GByteArray) bytes =
		type == heap->layout.types.bytes ? heap_bytes(heap, array) : NULL;
	struct table table = table_over(heap, bytes);

	for (table.offset = UINT32_MAX; table_next(&table) && !is_full(lines);) {
		struct code_line line = line_at(table.offset == UINT32_MAX ? 0 : table.offset,
						function->script, decode(table.position).offset);

		begin_entry(lines, line.offset);
		g_array_append_val(lines->lines, line);
	}
}
