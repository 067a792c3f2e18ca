#include "runtime/names.h"

#include "runtime/dotnet/symbol.h"

#include <glib.h>
#include <string.h>

/* A piece of text that stands for a tier. Tables of them end with NULL. */
struct mark {
	const char *text;
	enum code_tier tier;
};

/* What follows `prefix`, or NULL where the text starts otherwise. */
static const char *after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static const char *after_mark(const char *text, const struct mark *marks, enum code_tier *tier)
{
	for (const struct mark *mark = marks; mark->text; mark++) {
		const char *rest = after(text, mark->text);

		if (rest) {
			*tier = mark->tier;
			return rest;
		}
	}
	return NULL;
}

static char *copy_between(const char *start, const char *end)
{
	return g_strndup(start, (size_t)(end - start));
}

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
	return copy_between(name, dash);
}

/* "JS:*hot /app/hot.js:1:13" */
static char *parse_v8(const char *symbol, enum code_tier *tier)
{
	static const struct mark kinds[] = {
		{ "JS:" },   { "LazyCompile:" }, { "Function:" }, { "InterpretedFunction:" },
		{ "Eval:" }, { "Script:" },	 { NULL },
	};
	/* An "o" marks on-stack replacement, and a quote code that is tied to one closure. */
	static const struct mark marks[] = {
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
	const char *marked = after_mark(symbol, kinds, tier);

	if (!marked)
		return NULL;

	const char *name = after_mark(marked, marks, tier);

	if (!name)
		return parse_wasm(marked, tier);
	return g_strconcat(!*name || *name == ' ' ? "(anonymous)" : "", name, NULL);
}

/* "int Hot.hot(int, java.lang.String)" */
static char *parse_hotspot(const char *symbol, enum code_tier *tier G_GNUC_UNUSED)
{
	const char *space = symbol + strcspn(symbol, " (:");

	if (*space != ' ' || !g_str_has_suffix(space, ")"))
		return NULL;

	const char *name = space + 1;
	size_t length = strcspn(name, " (:");

	return name[length] == '(' && memchr(name, '.', length) ? g_strdup(name) : NULL;
}

/* "JIT_PPC_00003114" or "JIT_PPC_main_00003114", where the digits are the guest's address. */
static char *parse_dolphin(const char *symbol, enum code_tier *tier)
{
	const char *name = after(symbol, "JIT_PPC_");

	if (!name) {
		*tier = TIER_STUB;
		return after(symbol, "JIT_") ? g_strdup(symbol) : NULL;
	}

	const char *digits = strrchr(name, '_');

	*tier = TIER_JIT;
	return digits ? copy_between(name, digits) : g_strdup(symbol);
}

/*
 * "hot:hot/2", "hot:hot/2-CodeInfoPrologue", or a fragment such as "global::arith" or
 * "hot::codeHeader". In a perf map, but not in a jitdump, a "$" comes first.
 */
static char *parse_erlang(const char *symbol, enum code_tier *tier)
{
	const char *name = symbol + (*symbol == '$');
	const char *colon = strchr(name, ':');
	const char *slash = colon ? strrchr(colon, '/') : NULL;
	size_t digits = slash ? strspn(slash + 1, "0123456789") : 0;
	const char *end = digits ? slash + 1 + digits : NULL;

	if (end && (!*end || strcmp(end, "-CodeInfoPrologue") == 0)) {
		*tier = TIER_JIT;
		return copy_between(name, end);
	}
	if (!colon || !(name > symbol || after(name, "global::") ||
			strcmp(colon, "::codeHeader") == 0 || strcmp(colon, "::codeFooter") == 0))
		return NULL;
	*tier = TIER_STUB;
	return g_strdup(name);
}

/* "JIT$hot", or "TRACE-1$hot$3" for a trace that starts in line 3 */
static char *parse_php(const char *symbol, enum code_tier *tier)
{
	const char *name = after(symbol, "JIT$");

	if (name) {
		*tier = TIER_FUNCTION;
		return g_strdup(name);
	}
	name = after(symbol, "TRACE-") ? strchr(symbol, '$') : NULL;
	if (!name)
		return NULL;

	const char *line = strrchr(++name, '$');

	*tier = TIER_TRACING;
	return line ? copy_between(name, line) : g_strdup(name);
}

/* "Hot:hot (int)", or "(wrapper managed-to-native) object:alloc (intptr)" */
static char *parse_mono(const char *symbol, enum code_tier *tier)
{
	const char *arguments = strstr(symbol, " (");

	if (!arguments && strstr(symbol, "_trampoline") && !strchr(symbol, ' ')) {
		*tier = TIER_STUB;
		return g_strdup(symbol);
	}
	if (!arguments || !g_str_has_suffix(arguments, ")"))
		return NULL;

	const char *colon = memchr(symbol, ':', (size_t)(arguments - symbol));

	if (!colon || colon[1] == ':')
		return NULL;
	*tier = after(symbol, "(wrapper ") ? TIER_STUB : TIER_JIT;
	return g_strdup_printf("%.*s%s", (int)(arguments - symbol), symbol, arguments + 1);
}

/* Ruby's "[JIT] hot@/app/hot.rb:1" and CPython's "py::hot:/app/hot.py" */
static char *parse_prefixed(const char *symbol, enum code_tier *tier)
{
	static const struct mark prefixes[] = {
		{ "[JIT] ", TIER_YJIT },
		{ "zjit::", TIER_ZJIT },
		{ "py::", TIER_INTERPRETED },
		{ NULL },
	};

	return g_strdup(after_mark(symbol, prefixes, tier));
}

/* "bpf_prog_0123456789abcdef_filter", where the digits are a hash of the program */
static char *parse_bpf(const char *symbol, enum code_tier *tier)
{
	const char *tag = after(symbol, "bpf_prog_");
	const char *end = tag ? strchr(tag, '_') : NULL;

	*tier = TIER_JIT;
	return tag ? g_strdup(end ? end + 1 : symbol) : NULL;
}

/* A runtime's own code keeps its whole name: "Builtin:Add" is not "BytecodeHandler:Add". */
static char *parse_runtime_code(const char *symbol, enum code_tier *tier)
{
	static const struct mark prefixes[] = {
		/* V8 */
		{ "Builtin:", TIER_STUB },
		{ "Stub:", TIER_STUB },
		{ "Handler:", TIER_STUB },
		{ "BytecodeHandler:", TIER_INTERPRETED },
		{ "RegExp:", TIER_JIT },
		{ "RegExp.", TIER_JIT },
		/* .NET */
		{ "stub ", TIER_STUB },
		{ "stub<", TIER_STUB },
		{ "GenerateResolveStub<", TIER_STUB },
		{ "GenerateDispatchStub<", TIER_STUB },
		{ "GenerateLookupStub<", TIER_STUB },
		/* HotSpot */
		{ "StubRoutines", TIER_STUB },
		{ "I2C/C2I adapters", TIER_STUB },
		{ "vtable chunks", TIER_STUB },
		/* PHP, Ruby and Mono */
		{ "JIT$$", TIER_STUB },
		{ "zjit::ZJIT ", TIER_STUB },
		{ "delegate_invoke_", TIER_STUB },
		{ NULL },
	};

	if (strcmp(symbol, "Interpreter") == 0)
		*tier = TIER_INTERPRETED;
	else if (!after_mark(symbol, prefixes, tier))
		return NULL;
	return g_strdup(symbol);
}

char *code_name_parse(const char *symbol, enum code_tier *tier)
{
	/* Forms that a prefix gives away come first: any text may follow such a prefix. */
	static char *(*const parsers[])(const char *, enum code_tier *) = {
		parse_runtime_code, parse_v8,  parse_prefixed,	    parse_bpf,	   parse_dolphin,
		parse_erlang,	    parse_php, dotnet_symbol_parse, parse_hotspot, parse_mono,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(parsers); i++) {
		*tier = TIER_UNKNOWN;

		char *function = parsers[i](symbol, tier);

		if (function && *function)
			return function;
		g_free(function);
	}
	*tier = TIER_UNKNOWN;
	return g_strdup(symbol);
}
