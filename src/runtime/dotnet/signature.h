/* Spells the types and methods in an assembly's metadata as the runtime's events do. */
#pragma once

#include "runtime/dotnet/metadata.h"

/* Appends a type's name, such as "Space.Outer`1+Inner". Gives false where there is none. */
bool signature_append_type_name(GString *text, const struct metadata *metadata, uint32_t token);

/*
 * A symbol such as "instance int32 [app] Shop::Total(class Order)" for g_free(), or NULL. `type`
 * is the name of the method's type, with its generic arguments.
 */
char *signature_method_symbol(const struct metadata *metadata, uint32_t token, const char *type);
