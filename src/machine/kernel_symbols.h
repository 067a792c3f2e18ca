/* Names for the addresses of the recorded kernel and its modules. */
#pragma once

#include "machine/space.h"

struct kernel_symbols;

struct kernel_symbols *kernel_symbols_create(struct dso_set *dsos);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* Completes the mapping for a record of the kernel or a module. False for any other. */
bool kernel_symbols_map(struct kernel_symbols *symbols, const struct mmap_record *mmap,
			struct mapping *mapping);

/*
 * From the kallsyms file that the user named, the recording, or the running kernel if that is the
 * one that was recorded. Sets `*offset` to the address's distance from the symbol's start.
 * `mapping` may be NULL.
 */
const struct symbol *kernel_symbols_find(struct kernel_symbols *symbols,
					 const struct mapping *mapping, uint64_t address,
					 uint64_t *offset);
