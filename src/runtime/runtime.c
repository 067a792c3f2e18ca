#include "runtime/runtime.h"

#include <fnmatch.h>
#include <string.h>

const struct runtime *runtime_of_origin(enum code_origin origin)
{
	static const struct runtime none;

	for (size_t i = 0; origin != ORIGIN_ANONYMOUS && runtimes[i]; i++) {
		if (runtimes[i]->origin == origin)
			return runtimes[i];
	}
	return &none;
}

const struct runtime *runtime_of_file(const char *path)
{
	const char *slash = strrchr(path, '/');

	for (size_t i = 0; slash && runtimes[i]; i++) {
		if (runtimes[i]->files && fnmatch(runtimes[i]->files, slash + 1, FNM_EXTMATCH) == 0)
			return runtimes[i];
	}
	return NULL;
}

const struct runtime *runtime_of_symbol(const char *symbol)
{
	for (size_t i = 0; runtimes[i]; i++) {
		enum code_tier tier;
		g_autofree char *function =
			runtimes[i]->parse_symbol ? runtimes[i]->parse_symbol(symbol, &tier) : NULL;

		if (function)
			return runtimes[i];
	}
	return NULL;
}
