#include "runtime/dotnet/symbol.h"

#include "runtime/dotnet/csharp.h"

#include <glib.h>
#include <string.h>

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

	const char *before = has_assembly ? type_start(symbol, start - 1) : start;
	g_autofree char *result = g_strchomp(g_strndup(symbol, (size_t)(before - symbol)));
	g_autofree char *type = g_strndup(start, (size_t)(colons - start));
	g_autofree char *name = g_strndup(colons + 2, (size_t)(open - colons - 2));
	g_autofree char *arguments = g_strndup(open, (size_t)(close + 1 - open));

	return csharp_method_name(result, type, name, arguments);
}

/* An async method that has to wait is put into a box, and only the box ever runs it again. */
static bool runs_box(const char *symbol)
{
	const char *box = strstr(symbol, "StateMachineBox`1[");
	const char *colons = box ? strstr(box, "]::") : NULL;

	return colons &&
	       g_str_has_prefix(type_start(symbol, colons + 1),
				"System.Runtime.CompilerServices.") &&
	       (g_str_has_prefix(colons, "]::MoveNext(") ||
		g_str_has_prefix(colons, "]::ExecutionContextCallback(") ||
		g_str_has_prefix(colons, "]::ExecuteFromThreadPool("));
}

/* The box's own frames are missing where it was inlined, or has left by a jump. */
enum task_role dotnet_symbol_task_role(const char *symbol)
{
	const char *colons = strstr(symbol, "::");

	if (!colons)
		return TASK_UNRELATED;
	if (runs_box(symbol))
		return TASK_RESUMER;
	if (g_str_has_prefix(colons, "::MoveNext()") &&
	    g_str_has_prefix(symbol, "instance void ") && strstr(symbol, ">d"))
		return TASK_BODY;
	if (strstr(symbol, " System.Threading.ExecutionContext::RunInternal(") ||
	    strstr(symbol, " System.Threading.ExecutionContext::RunFromThreadPoolDispatchLoop("))
		return TASK_DISPATCHER;
	return TASK_UNRELATED;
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

	*function = csharp_method_name(result, type, name, gap + 2);
	return g_strconcat(result, " ", type, "::", name, gap + 2, tier_labels[tier], NULL);
}
