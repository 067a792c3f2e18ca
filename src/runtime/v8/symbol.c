#include "runtime/v8/symbol.h"

#include "runtime/names.h"

const struct tier_mark v8_helpers[] = {
	{ "Builtin:", TIER_STUB },
	{ "Stub:", TIER_STUB },
	{ "Handler:", TIER_STUB },
	{ "BytecodeHandler:", TIER_INTERPRETED },
	{ "RegExp:", TIER_JIT },
	{ "RegExp.", TIER_JIT },
	{ NULL },
};

/* "wasm-function[0]-0-liftoff": the name, the function's index and the compiler. */
static char *parse_wasm(const char *name, enum code_tier *tier)
{
	static const struct tier_mark ends[] = {
		{ "-liftoff", TIER_LIFTOFF },
		{ "-turbofan", TIER_TURBOFAN },
		{ "-<anonymous>-none", TIER_STUB },
		{ NULL },
	};

	for (const struct tier_mark *end = ends; end->text; end++) {
		if (g_str_has_suffix(name, end->text)) {
			*tier = end->tier;
			return symbol_part(name, name + strlen(name) - strlen(end->text));
		}
	}
	return NULL;
}

/* "JS:*hot /app/hot.js:1:13" */
char *v8_symbol_parse(const char *symbol, enum code_tier *tier)
{
	static const struct tier_mark kinds[] = {
		{ "JS:" },   { "LazyCompile:" }, { "Function:" }, { "InterpretedFunction:" },
		{ "Eval:" }, { "Script:" },	 { NULL },
	};
	/* An "o" marks on-stack replacement, and a quote code that is tied to one closure. */
	static const struct tier_mark marks[] = {
		{ "~", TIER_INTERPRETED },
		{ "^", TIER_BASELINE },
		{ "+'", TIER_MAGLEV },
		{ "+", TIER_MAGLEV },
		{ "o+'", TIER_MAGLEV },
		{ "o+", TIER_MAGLEV },
		{ "*'", TIER_TURBOFAN },
		{ "*", TIER_TURBOFAN },
		{ "o*'", TIER_TURBOFAN },
		{ "o*", TIER_TURBOFAN },
		{ NULL },
	};
	const char *marked = symbol_after_mark(symbol, kinds, tier);

	if (!marked)
		return NULL;

	const char *name = symbol_after_mark(marked, marks, tier);

	if (!name)
		return parse_wasm(marked, tier) ?: g_strdup(marked);
	return g_strconcat(!*name || *name == ' ' ? "(anonymous)" : "", name, NULL);
}

char *v8_symbol_finish(GString *symbol, const struct v8_release *release)
{
	size_t length = MIN(symbol->len, release->has_short_symbols ? 512 : V8_LONGEST_SYMBOL);

	while (length && ((uint8_t)symbol->str[length] & 0xc0) == 0x80)
		length--;
	g_string_truncate(symbol, length);
	for (size_t i = 0; i < length; i++) {
		if ((uint8_t)symbol->str[i] < ' ')
			symbol->str[i] = ' ';
	}
	return g_string_free(symbol, FALSE);
}
