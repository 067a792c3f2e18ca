#include "runtime/names.h"

const char *symbol_after_mark(const char *text, const struct tier_mark *marks, enum code_tier *tier)
{
	for (const struct tier_mark *mark = marks; mark && mark->text; mark++) {
		const char *rest = symbol_after(text, mark->text);

		if (rest) {
			*tier = mark->tier;
			return rest;
		}
	}
	return NULL;
}

char *code_name_parse(const char *symbol, enum code_tier *tier)
{
	/* Helper code keeps its whole name: "Builtin:Add" is not "BytecodeHandler:Add". */
	for (size_t i = 0; runtimes[i]; i++) {
		if (symbol_after_mark(symbol, runtimes[i]->helpers, tier))
			return g_strdup(symbol);
	}
	for (size_t i = 0; runtimes[i]; i++) {
		*tier = TIER_UNKNOWN;

		char *function =
			runtimes[i]->parse_symbol ? runtimes[i]->parse_symbol(symbol, tier) : NULL;

		if (function && *function)
			return function;
		g_free(function);
	}
	*tier = TIER_UNKNOWN;
	return g_strdup(symbol);
}

enum task_role code_name_task_role(const char *symbol)
{
	enum task_role role = TASK_UNRELATED;

	for (size_t i = 0; runtimes[i] && role == TASK_UNRELATED; i++)
		role = runtimes[i]->task_role ? runtimes[i]->task_role(symbol) : role;
	return role;
}
