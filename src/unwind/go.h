/* Unwinds the functions of a Go program on x86-64, by the table that Go's own runtime uses. */
#pragma once

#include "symbols/go_table.h"
#include "unwind/processor.h"

/* `address` is in the function, or just after it where that is not `interrupted`. May give NULL. */
const struct rule *go_rule(const struct go_function *function, uint64_t address, bool interrupted,
			   struct arena *arena);
