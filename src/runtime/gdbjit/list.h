/*
 * Follows one __jit_debug_descriptor: the list in which a JIT keeps an object file for each piece
 * of its code. A debugger stops the process at each change. We can only look at the list now and
 * then.
 */
#pragma once

#include "runtime/runtime.h"

struct gdb_list;

struct gdb_list *gdb_list_create(struct remote_reader *reader, uint64_t descriptor);
void gdb_list_destroy(struct gdb_list *list);

/* Reports the code that has come and gone. Gives whether nothing is left to read. */
bool gdb_list_poll(struct gdb_list *list, const struct jit_poll *poll);

/* Whether the JIT has ever put anything in it. */
bool gdb_list_is_used(const struct gdb_list *list);
