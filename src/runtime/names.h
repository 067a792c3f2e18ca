/* What the symbols in perf maps and jitdumps say. Each runtime parses its own. */
#pragma once

#include "runtime/runtime.h"

#include <string.h>

/*
 * Gives the function of a symbol: its name without prefix and tier marks, which all compilations
 * and fragments of one function share. That is the symbol itself where its form is unknown, and
 * then `*tier` is TIER_UNKNOWN. Free the result with g_free().
 */
char *code_name_parse(const char *symbol, enum code_tier *tier);

/* The first answer that any runtime has for a symbol. */
enum task_role code_name_task_role(const char *symbol);

/* The rest is for the runtimes' parsers. */

/* What follows `prefix`, or NULL where the text starts otherwise. */
static inline const char *symbol_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* The same for the first of the marks that the text starts with, which sets `*tier`. */
const char *symbol_after_mark(const char *text, const struct tier_mark *marks,
			      enum code_tier *tier);

/* A copy of the text between two places, for g_free(). */
static inline char *symbol_part(const char *start, const char *end)
{
	return g_strndup(start, (size_t)(end - start));
}
