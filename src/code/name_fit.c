#include "code/name_fit.h"

#include <string.h>

enum name_fit name_fit(const char *name, const char *symbol, const char *function)
{
	size_t length = strlen(name);

	if (strcmp(name, symbol) == 0 || strcmp(name, function) == 0)
		return FIT_EXACT;
	if (length && strncmp(name, function, length) == 0 && strchr(" (", function[length]))
		return FIT_WORD;
	return strstr(symbol, name) || strstr(function, name) ? FIT_PART : FIT_NONE;
}
