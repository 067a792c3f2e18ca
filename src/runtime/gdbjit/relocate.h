/* A JIT lists its objects as its compiler wrote them, with only the sections' addresses filled in.
 */
#pragma once

#include "remote/budget.h"
#include "symbols/elf_file.h"

/* Where a symbol lies in the process; 0 for one that the object does not define. */
uint64_t object_symbol_address(const struct elf_file *file, const GElf_Sym *symbol);

/* Applies the relocations of the debug information and of the unwind table, in the file's memory.
 */
void object_relocate(struct elf_file *file, const struct elf_table *symbols,
		     const struct budget *budget);
