#include "runtime/dotnet/symbol.h"

#include <glib.h>
#include <string.h>

#define PUNCTUATION " ,()<>[]&*"

static const char *const tier_labels[TIER_COUNT] = {
	[TIER_MINOPTS] = "[MinOptJitted]",    [TIER_FULLOPTS] = "[Optimized]",
	[TIER_0] = "[QuickJitted]",	      [TIER_0_INSTRUMENTED] = "[InstrumentedTier]",
	[TIER_1] = "[OptimizedTier1]",	      [TIER_1_INSTRUMENTED] = "[InstrumentedTierOptimized]",
	[TIER_1_OSR] = "[OptimizedTier1OSR]", [TIER_PREJITTED] = "[PreJIT]",
};

static enum code_tier tier_of_label(const char *label)
{
	for (enum code_tier tier = 0; tier < TIER_COUNT; tier++) {
		if (g_strcmp0(tier_labels[tier], label) == 0)
			return tier;
	}
	return TIER_UNKNOWN;
}

/* Appends the word at `at` in its common spelling, and gives what follows it. */
static const char *append_word(GString *text, const char *at)
{
	static const char *const spellings[][2] = {
		{ "class", "" },
		{ "valuetype", "" },
		{ "value class", "" },
		{ "System.String", "string" },
		{ "System.Object", "object" },
		{ "wchar", "char" },
		{ "unsigned int8", "uint8" },
		{ "unsigned int16", "uint16" },
		{ "unsigned int32", "uint32" },
		{ "unsigned int64", "uint64" },
		{ "int", "nint" },
		{ "native int", "nint" },
		{ "unsigned int", "nuint" },
		{ "native uint", "nuint" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
		size_t length = strlen(spellings[i][0]);

		if (*at == *spellings[i][0] && strncmp(at, spellings[i][0], length) == 0 &&
		    strchr(PUNCTUATION, at[length])) {
			g_string_append(text, spellings[i][1]);
			return at + length + (!*spellings[i][1] && at[length] == ' ');
		}
	}

	/* Events give a nested type without the types around it. */
	const char *end = at + strcspn(at, PUNCTUATION);
	const char *slash = memrchr(at, '/', (size_t)(end - at));

	at = slash ? slash + 1 : at;
	g_string_append_len(text, at, end - at);
	return end;
}

/* `arguments` starts with the opening parenthesis. */
static char *function_of(const char *type, const char *name, const char *arguments)
{
	GString *text = g_string_sized_new(127);

	g_string_append(g_string_append_c(g_string_append(text, type), '.'), name);
	for (const char *at = arguments; *at;) {
		/* Brackets before a type hold its assembly, and a comment an address. */
		const char *closing = *at == '[' && at[-1] == ' '   ? "]"
				      : g_str_has_prefix(at, " /*") ? "*/"
								    : NULL;
		const char *close = closing ? strstr(at, closing) : NULL;

		if (close)
			at = close + strlen(closing);
		else if (strchr(PUNCTUATION, *at))
			g_string_append_c(text, *at++);
		else
			at = append_word(text, at);
	}
	return g_string_free(text, FALSE);
}

/* Walks back over a type's name, which holds spaces only inside its brackets. */
static const char *type_start(const char *symbol, const char *end)
{
	for (int depth = 0; end > symbol && (depth > 0 || end[-1] != ' '); end--)
		depth += (end[-1] == ']') - (end[-1] == '[');
	return end;
}

char *dotnet_symbol_parse(const char *symbol, enum code_tier *tier)
{
	const char *colons = strstr(symbol, "::");
	const char *open = colons ? strchr(colons, '(') : NULL;
	const char *close = open ? strrchr(open, ')') : NULL;

	if (!close || (close[1] && close[1] != '['))
		return NULL;

	const char *start = type_start(symbol, colons);
	bool has_assembly = start - symbol >= 2 && start[-2] == ']';

	*tier = tier_of_label(close + 1);
	if (*tier == TIER_UNKNOWN && !has_assembly)
		return NULL;

	g_autofree char *type = g_strndup(start, (size_t)(colons - start));
	g_autofree char *name = g_strndup(colons + 2, (size_t)(open - colons - 2));
	g_autofree char *arguments = g_strndup(open, (size_t)(close + 1 - open));

	return function_of(type, name, arguments);
}

char *dotnet_symbol_compose(const char *type, const char *name, const char *signature,
			    enum code_tier tier, char **function)
{
	const char *gap = strstr(signature, "  (");

	if (!gap) {
		*function = g_strdup(name);
		return g_strdup(name);
	}

	g_autofree char *result = g_strndup(signature, (size_t)(gap - signature));

	*function = function_of(type, name, gap + 2);
	return g_strconcat(result, " ", type, "::", name, gap + 2, tier_labels[tier], NULL);
}
