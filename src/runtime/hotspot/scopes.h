/*
 * The source lines and inlined methods of a compiled method. By default the JVM describes only
 * calls and safepoints. The code between them then belongs to the compiled method alone, and its
 * line is approximate.
 */
#pragma once

#include "base/arena.h"
#include "runtime/hotspot/blob.h"

/*
 * An array of struct code_line, whose strings are put in `strings`. It is NULL where the tables
 * are missing or make no sense.
 */
GArray *hotspot_scopes_read(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			    struct arena *strings);
