/* Finds the descriptors of the GDB JIT interface. Each library of a process may have one. */
#pragma once

#include "runtime/runtime.h"

struct gdb_search;

struct gdb_search *gdb_search_create(const struct jit_target *target);
void gdb_search_destroy(struct gdb_search *search);

/* Says that the process has mapped another file. */
void gdb_search_renew(struct gdb_search *search);

/* Looks at one more file, and gives its descriptor's address or 0. */
uint64_t gdb_search_next(struct gdb_search *search);

bool gdb_search_is_over(const struct gdb_search *search);
