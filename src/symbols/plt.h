/* Names for the stubs through which a program calls into shared libraries. */
#pragma once

#include "base/intmap.h"
#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/* Adds NAME@plt for each stub. `resolvers` maps the address of an indirect function to its name. */
void plt_add_symbols(struct elf_file *file, const struct intmap *resolvers, struct symtab *symtab);

bool plt_is_section_name(const char *name);
