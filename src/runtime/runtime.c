#include "runtime/runtime.h"

#include "base/files.h"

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

const struct runtime *runtime_of_program(const char *command)
{
	g_autofree char *path = g_find_program_in_path(command);
	scoped_fd file = path ? open_regular(path, NULL) : -1;
	const struct runtime *runtime = path ? runtime_of_file(path) : NULL;
	char line[256] = "";

	if (runtime || file < 0 || read(file, line, sizeof(line) - 1) < 0 ||
	    !g_str_has_prefix(line, "#!"))
		return runtime;
	*strchrnul(line, '\n') = 0;

	g_auto(GStrv) words = g_strsplit_set(line + 2, " \t\r", -1);

	for (char **word = words; *word && !runtime; word++) {
		g_autofree char *as_path = g_strconcat("/", *word, NULL);

		runtime = runtime_of_file(as_path);
	}
	return runtime;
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
