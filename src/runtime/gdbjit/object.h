/* The functions of one ELF object that a JIT has listed for a debugger. */
#pragma once

#include "remote/budget.h"
#include "unwind/unwinder.h"

/*
 * Takes over `memory`, and reports each function with the times of `dates`. Their lines are left
 * out once the budget is overdrawn. Anything but an ELF object has none.
 */
void gdb_object_report(char *memory, size_t size, struct sighting dates,
		       const struct budget *budget, const struct sighting_sink *sink);

body_rule_finder gdb_frame_rule;
