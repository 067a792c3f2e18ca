/* Names for the addresses of the recorded kernel and its modules. */
#pragma once

#include "machine/space.h"

struct kernel_symbols;

struct kernel_symbols *kernel_symbols_create(struct dso_set *dsos);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

/* Completes the mapping for a record of the kernel or a module. False for any other. */
bool kernel_symbols_map(struct kernel_symbols *symbols, const struct mmap_record *mmap,
			struct mapping *mapping);

/* Fails where a file that the user named is of no use. Call it once the build ids are known. */
bool kernel_symbols_open_files(struct kernel_symbols *symbols, GError **error);

/* Reads kallsyms now, instead of for the first address. */
void kernel_symbols_load(struct kernel_symbols *symbols);

/* The same on another thread, which the first address waits for. */
void kernel_symbols_load_ahead(struct kernel_symbols *symbols);

/*
 * From the first of these that has the address: a kallsyms or a vmlinux that the user named, the
 * recording, the running kernel if that is the recorded one, and a vmlinux in the usual places.
 * The symbol starts where it did in the recorded kernel. `mapping` may be NULL.
 */
const struct symbol *kernel_symbols_find(struct kernel_symbols *symbols,
					 const struct mapping *mapping, uint64_t address);

/* A copy of such a symbol's bytes for g_free(), from the same sources and /proc/kcore, or NULL. */
uint8_t *kernel_symbols_code(struct kernel_symbols *symbols, const struct symbol *symbol);

/* False where that would give NULL for every symbol. */
bool kernel_symbols_may_have_code(struct kernel_symbols *symbols);

/*
 * See dso_source(). Only a vmlinux has lines. It is slow to load, so for inlined functions alone
 * it is used only where the user named it.
 */
bool kernel_symbols_source(struct kernel_symbols *symbols, uint64_t address, bool lines,
			   struct source_chain *chain);
