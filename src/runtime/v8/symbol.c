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
	const char *dash = strrchr(name, '-');

	if (dash && strcmp(dash, "-liftoff") == 0)
		*tier = TIER_LIFTOFF;
	else if (dash && strcmp(dash, "-turbofan") == 0)
		*tier = TIER_TURBOFAN;
	else
		return g_strdup(name);
	return symbol_part(name, dash);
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
		return parse_wasm(marked, tier);
	return g_strconcat(!*name || *name == ' ' ? "(anonymous)" : "", name, NULL);
}
