#include "runtime/v8/deopt/caches.h"

#include "runtime/names.h"

/*
 * Only some have "Megamorphic" in their names. The general ones, such as StoreIC, serve megamorphic
 * sites too. Those for cold code and for special properties are left out.
 */
static bool is_inline_cache(const char *symbol)
{
	static const char *const families[] = { "LoadIC",	    "KeyedLoadIC",
						"StoreIC",	    "KeyedStoreIC",
						"KeyedHasIC",	    "DefineKeyedOwnIC",
						"DefineNamedOwnIC", "EnumeratedKeyedLoadIC" };
	const char *name = symbol_after(symbol, "Builtin:") ?: symbol_after(symbol, "Builtins_");

	for (size_t i = 0; name && i < G_N_ELEMENTS(families); i++) {
		const char *rest = symbol_after(name, families[i]);

		if (rest)
			return !*rest || strstr(rest, "Megamorphic") ||
			       strstr(rest, "Noninlined") || strstr(rest, "Generic") ||
			       strcmp(rest, "Trampoline") == 0;
	}
	return false;
}

const struct slow_helpers v8_inline_caches = { "megamorphic and other inline caches",
					       is_inline_cache };
