/* The marks that tables put around a name. A user may paste the name with them. */
#pragma once

#include <glib.h>
#include <string.h>

#define INLINED_MARK " (inlined)"

/* Drops a leading "[.] " or "[k] " and the mark of an inlined function. The result is for g_free().
 */
static inline char *name_without_marks(const char *name)
{
	if (g_str_has_prefix(name, "[.] ") || g_str_has_prefix(name, "[k] "))
		name += strlen("[.] ");
	return g_strndup(name,
			 strlen(name) -
				 (g_str_has_suffix(name, INLINED_MARK) ? strlen(INLINED_MARK) : 0));
}
