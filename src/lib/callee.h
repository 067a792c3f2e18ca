/* From a runtime's function pointer to the code that a call through it runs. */
#pragma once

#include "inspect/inspection.h"

/*
 * The generated body that the pointer is in, or that its stubs jump to. NULL where there is none,
 * with an error only where the process cannot be read at all.
 */
const struct code_body *callee_of(struct inspection *inspection, uint64_t pointer, GError **error);
