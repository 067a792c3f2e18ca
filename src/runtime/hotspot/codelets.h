/* The pieces that the interpreter is made of. */
#pragma once

#include "runtime/hotspot/blob.h"

/* Appends a struct hotspot_codelet for each piece that the JVM has made so far. */
void hotspot_codelets_read(const struct hotspot_vm *vm, const struct hotspot_blob *interpreter,
			   GByteArray *to);
