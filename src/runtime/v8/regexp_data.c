#include "runtime/v8/regexp_data.h"

#include "base/text.h"

#include "remote/exports.h"
#include "runtime/v8/symbol.h"

enum {
	WRAPPED = 8,
	EXPRESSION_DATA = 24,
	/* An array of data begins with the kind of its expression. */
	KIND_COMPILED = 2,
	SHORTEST_ARRAY = 12,
	LONGEST_ARRAY = 13,
	LONGEST_PATTERN = 1 << 20,
	LINE_SEPARATOR = 0x2028,
	PARAGRAPH_SEPARATOR = 0x2029,
};

struct data_layout {
	bool is_array;
	uint8_t pattern; /* the flags come next */
	uint8_t codes;
	uint8_t neighbour; /* in a Code; 0 where that is one itself */
	bool has_wrapped_code;
	const char *prefix; /* of symbols that have the flags too */
};

static const struct data_layout *layout_of(const struct v8_heap *heap)
{
	static const struct data_layout layouts[] = {
		{ true, .pattern = 24, .codes = 40, .neighbour = 32 },
		{ true, .pattern = 24, .codes = 40 },
		{ true, .pattern = 24, .codes = 40, .neighbour = 24, .has_wrapped_code = true },
		{ .pattern = 16, .codes = 56, .prefix = "RegExp.>" },
		{ .pattern = 16, .codes = 56, .prefix = "RegExp.<" },
	};
	const int first = 10, last = first + G_N_ELEMENTS(layouts) - 1;

	return &layouts[CLAMP(heap->layout.release->major, first, last) - first];
}

uint32_t regexp_data_type(struct v8_heap *heap)
{
	scoped(exports) exports = exports_read(heap->reader, heap->layout.header, NULL);
	const char *name = layout_of(heap)->is_array
				   ? "v8dbg_type_FixedArray__FIXED_ARRAY_TYPE"
				   : "v8dbg_type_IrRegExpData__IR_REG_EXP_DATA_TYPE";

	return exports ? (uint32_t)remote_word(heap->reader, exports_find(exports, name)) : 0;
}

static uint64_t small_integer(uint32_t value)
{
	return (uint64_t)value << 32;
}

bool regexp_data_may_begin(const struct v8_heap *heap, const uint64_t *words)
{
	return !layout_of(heap)->is_array || (words[2] == small_integer(KIND_COMPILED) &&
					      (words[1] == small_integer(SHORTEST_ARRAY) ||
					       words[1] == small_integer(LONGEST_ARRAY)));
}

uint64_t regexp_data_read(struct v8_heap *heap, uint32_t type, uint64_t object,
			  uint64_t codes[REGEXP_CODES])
{
	const struct data_layout *layout = layout_of(heap);
	uint64_t data = heap_expect(heap, object, type), words[3];

	if (!data && !layout->is_array)
		data = heap_expect(heap, heap_field(heap, object, WRAPPED), type);
	if (!data || !remote_read(heap->reader, data - 1, words, sizeof(words)) ||
	    !regexp_data_may_begin(heap, words))
		return 0;
	for (size_t i = 0; i < REGEXP_CODES; i++)
		codes[i] = heap_field(heap, data, layout->codes + i * sizeof(uint64_t));
	return data;
}

uint64_t regexp_data_of(struct v8_heap *heap, uint32_t type, uint64_t object)
{
	uint64_t codes[REGEXP_CODES];

	return regexp_data_read(heap, type, heap_field(heap, object, EXPRESSION_DATA), codes);
}

uint64_t regexp_code_neighbour(struct v8_heap *heap, const struct v8_code *code)
{
	size_t offset = layout_of(heap)->neighbour;

	return offset ? heap_field(heap, code->object, offset) : code->object;
}

uint64_t regexp_code_key(struct v8_heap *heap, const struct v8_code *code)
{
	return layout_of(heap)->has_wrapped_code ? regexp_code_neighbour(heap, code) : code->object;
}

static const char *escape_of_line_end(gunichar character)
{
	return character == '\n'		  ? "n"
	       : character == '\r'		  ? "r"
	       : character == LINE_SEPARATOR	  ? "u2028"
	       : character == PARAGRAPH_SEPARATOR ? "u2029"
						  : NULL;
}

/* As a literal, it is what the expression's `source` gives: with slashes and line ends escaped. */
static void append_pattern(GString *symbol, const GArray *units, bool as_literal)
{
	bool is_escaped = false, is_in_class = false;

	for (guint i = 0; i < units->len && symbol->len <= V8_LONGEST_SYMBOL;) {
		gunichar character = utf16_take((const uint16_t *)units->data, units->len, &i);
		const char *escape = as_literal ? escape_of_line_end(character) : NULL;

		if (as_literal && !is_escaped && (escape || (character == '/' && !is_in_class)))
			g_string_append_c(symbol, '\\');
		if (escape)
			g_string_append(symbol, escape);
		else
			g_string_append_unichar(symbol, character);
		if (!is_escaped && (character == '[' || character == ']'))
			is_in_class = character == '[';
		is_escaped = !is_escaped && character == '\\';
	}
}

static void append_flags(GString *symbol, uint32_t flags)
{
	static const char by_bit[] = "gimyusldv";

	for (const char *letter = "dgilmsuvy"; *letter; letter++) {
		if (flags >> (strchr(by_bit, *letter) - by_bit) & 1)
			g_string_append_c(symbol, *letter);
	}
}

char *regexp_data_symbol(struct v8_heap *heap, uint64_t data)
{
	const struct data_layout *layout = layout_of(heap);
	g_autoptr(GArray) units =
		heap_characters(heap, heap_field(heap, data, layout->pattern), LONGEST_PATTERN);

	if (!units)
		return NULL;

	GString *symbol = g_string_new(layout->prefix ?: "RegExp:");

	if (layout->prefix) {
		append_pattern(g_string_append(symbol, " src: '"), units, false);
		append_flags(g_string_append(symbol, "' flags: '"),
			     (uint32_t)heap_smi(heap, data, layout->pattern + sizeof(uint64_t)));
		g_string_append_c(symbol, '\'');
	} else {
		append_pattern(symbol, units, true);
		g_string_append(symbol, units->len ? "" : "(?:)");
	}
	return v8_symbol_finish(symbol, heap->layout.release);
}
