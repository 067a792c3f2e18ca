/*
 * The names of .NET methods. The runtime spells types one way in its perf map and another in its
 * events, and both give the same function here: "Hot.hot(string, byte[])".
 */
#pragma once

#include "code/sighting.h"

/*
 * The function and tier of "instance int32 [app] Hot::hot(int32)[OptimizedTier1]", where either the
 * assembly or the tier may be absent. NULL for a symbol of another form.
 */
char *dotnet_symbol_parse(const char *symbol, enum code_tier *tier);

enum task_role dotnet_symbol_task_role(const char *symbol);

/*
 * Such a symbol and its function, from an event's fields. The signature is like
 * "instance void  (int32)"; without one, both are the bare name.
 */
char *dotnet_symbol_compose(const char *type, const char *name, const char *signature,
			    enum code_tier tier, char **function);
