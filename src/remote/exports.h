/*
 * The symbols that a library in a running process exports. They are read from the process's memory,
 * so they are right also when the library's file has since been replaced or deleted.
 */
#pragma once

#include "remote/reader.h"

#include <elf.h>

struct exports;

/* The address of the ELF header of the file that is mapped at `address`, or 0. */
uint64_t exports_find_header(const GArray *mappings, uint64_t address);

/* This may fail while the library is still being loaded. The reader must outlive the result. */
struct exports *exports_read(struct remote_reader *reader, uint64_t header, GError **error);
void exports_destroy(struct exports *exports);
DEFINE_SCOPED(exports, exports_destroy)

/* The symbol's address in the process, or 0. It reads the process, so it can be cut off. */
uint64_t exports_find(const struct exports *exports, const char *name);

/* The same, which also sets `*size` where it finds the symbol. */
uint64_t exports_find_function(const struct exports *exports, const char *name, uint64_t *size);

/* The library's program headers. Each `p_vaddr` is an address in the process. */
const Elf64_Phdr *exports_segments(const struct exports *exports, size_t *count);
