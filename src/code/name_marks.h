/* The marks that tables put around a name. A user may paste the name with them. */
#pragma once

#include <glib.h>
#include <string.h>

#define INLINED_MARK " (inlined)"
/* The time of functions that were inlined counts for this one, as their places are not known. */
#define INCLUDES_INLINED_MARK " (includes inlined code)"

/* Drops a leading "[.] " or "[k] " and the marks of inlining. The result is for g_free(). */
static inline char *name_without_marks(const char *name)
{
	if (g_str_has_prefix(name, "[.] ") || g_str_has_prefix(name, "[k] "))
		name += strlen("[.] ");

	char *bare = g_strdup(name);

	if (g_str_has_suffix(bare, INCLUDES_INLINED_MARK))
		bare[strlen(bare) - strlen(INCLUDES_INLINED_MARK)] = '\0';
	if (g_str_has_suffix(bare, INLINED_MARK))
		bare[strlen(bare) - strlen(INLINED_MARK)] = '\0';
	return bare;
}
