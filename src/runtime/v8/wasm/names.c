#include "runtime/v8/wasm/names.h"

#include "runtime/v8/symbol.h"
#include "runtime/v8/wasm/stream.h"

enum {
	CUSTOM_SECTION = 0,
	TYPE_SECTION = 1,
	IMPORT_SECTION = 2,
	FUNCTION_NAMES = 1,
	FUNCTION_TYPE = 0x60,
	MOST_FUNCTIONS = 1 << 21,
	LONGEST_SIGNATURE = 127,
};

enum import_kind {
	IMPORT_FUNCTION,
	IMPORT_TABLE,
	IMPORT_MEMORY,
};

void wasm_names_deinit(struct wasm_names *names)
{
	intmap_deinit(&names->places);
	*names = (struct wasm_names){ 0 };
}

/* A large section may take several turns, so this goes on where it was cut off. */
static bool index_names(struct wasm_names *names, struct wasm_stream stream, uint64_t base)
{
	if (!wasm_enter(&stream, CUSTOM_SECTION, "name") ||
	    !wasm_enter(&stream, FUNCTION_NAMES, NULL))
		return !stream.is_unreadable;

	uint64_t count = wasm_take_number(&stream);

	stream.position = CLAMP(names->position, stream.position, stream.end);
	for (; names->taken < MIN(count, MOST_FUNCTIONS); names->taken++) {
		uint64_t index = wasm_take_number(&stream);
		struct wasm_stream name;

		if (!wasm_take_sized(&stream, &name))
			break;
		if (wasm_has_more(&name) && !intmap_get(&names->places, index))
			intmap_claim(&names->places, index)->value = pair_key(
				(uint32_t)(name.position - base),
				(uint32_t)MIN(name.end - name.position, V8_LONGEST_SYMBOL));
		names->position = stream.position;
	}
	return !stream.is_unreadable;
}

/* Gives an empty string for a function without a name. V8 ignores one that is not UTF-8. */
static char *read_name(struct wasm_names *names, struct remote_reader *reader,
		       const struct wasm_module *module, int32_t index)
{
	names->has_index = names->has_index ||
			   index_names(names, wasm_sections(reader, module), module->bytes);

	uint64_t place = intmap_get(&names->places, (uint32_t)index);
	uint32_t length = (uint32_t)place;
	char name[V8_LONGEST_SYMBOL];

	if (!names->has_index || !remote_read(reader, module->bytes + (place >> 32), name, length))
		return NULL;
	for (uint32_t i = 0; i < length; i++)
		name[i] = (char)(name[i] ?: ' ');
	if (length < sizeof(name) && !g_utf8_validate_len(name, length, NULL))
		length = 0;
	return g_strndup(name, length);
}

static void skip_limits(struct wasm_stream *stream)
{
	if (wasm_take_number(stream) & 1)
		wasm_take_number(stream);
	wasm_take_number(stream);
}

static bool find_import_type(struct wasm_stream imports, int32_t function, uint64_t *type)
{
	struct wasm_stream module, name;

	if (!wasm_enter(&imports, IMPORT_SECTION, NULL) || !wasm_take_number(&imports))
		return false;
	while (wasm_take_sized(&imports, &module) && wasm_take_sized(&imports, &name)) {
		uint64_t kind = wasm_take_number(&imports);

		if (kind != IMPORT_MEMORY)
			*type = wasm_take_number(&imports);
		if (kind == IMPORT_TABLE || kind == IMPORT_MEMORY)
			skip_limits(&imports);
		else if (kind != IMPORT_FUNCTION)
			wasm_take_number(&imports);
		else if (!function--)
			return true;
	}
	return false;
}

/* V8 has a letter for each type of value. The last two are references that may be null. */
static bool take_value_types(struct wasm_stream *types, GString *letters)
{
	static const char codes[] = "\x7f\x7e\x7d\x7c\x7b\x70\x6f", own[] = "ilfdsnn";

	for (uint64_t left = wasm_take_number(types); left; left--) {
		const char *code =
			memchr(codes, (uint8_t)wasm_take_number(types), sizeof(codes) - 1);

		if (!code)
			return false;
		if (letters->len < LONGEST_SIGNATURE)
			g_string_append_c(letters, own[code - codes]);
	}
	return true;
}

/* ":ii:d" for an import that takes two i32 and gives an f64. Adds nothing for newer types. */
static void append_signature(GString *symbol, struct wasm_stream stream, int32_t function)
{
	g_autoptr(GString) letters = g_string_new(NULL);
	uint64_t type = 0;

	if (!find_import_type(stream, function, &type) ||
	    !wasm_enter(&stream, TYPE_SECTION, NULL) || type >= wasm_take_number(&stream))
		return;
	for (uint64_t i = 0; i <= type; i++) {
		g_string_truncate(letters, 0);
		if (wasm_take_number(&stream) != FUNCTION_TYPE ||
		    !take_value_types(&stream, letters) ||
		    !take_value_types(&stream, g_string_append_c(letters, ':')))
			return;
	}
	g_string_append_printf(symbol, ":%s", letters->str);
}

char *wasm_symbol(struct wasm_names *names, const struct wasm_engine *engine,
		  const struct wasm_module *module, const struct wasm_code *code)
{
	static const char *const wrappers[] = { [WASM_TO_C] = "wasm-to-c",
						[WASM_TO_JS] = "wasm-to-js",
						[WASM_STACK_ENTRY] = "wasm-stack-entry" };
	const struct v8_release *release = engine->layout->release;
	g_autofree char *name = code->index < 0
					? g_strdup("")
					: read_name(names, engine->reader, module, code->index);

	if (code->kind == WASM_JUMP_TABLE)
		return g_strdup("Stub:wasm-jump-table");
	if (!name)
		return NULL;

	GString *symbol = g_string_new(release->has_short_symbols ? "Function:" : "JS:");

	/* In older releases, a wrapper has the index of the first import that needed it. */
	if (code->kind != WASM_FUNCTION) {
		g_string_append(symbol, wrappers[code->kind]);
		if (code->index >= 0)
			append_signature(symbol, wasm_sections(engine->reader, module),
					 code->index);
		g_string_append(symbol, *name ? "-" : "");
	} else if (!*name) {
		g_string_append_printf(symbol, "wasm-function[%d]", code->index);
	}
	g_string_append(symbol, name);
	if (code->index < 0)
		g_string_append(symbol, "-<anonymous>");
	else
		g_string_append_printf(symbol, "-%d", code->index);
	g_string_append_printf(symbol, "-%s",
			       code->tier == TIER_STUB ? "none" : tier_name(code->tier));
	return v8_symbol_finish(symbol, release);
}
