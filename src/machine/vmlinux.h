/* A kernel's own ELF file. */
#pragma once

#include "machine/dso.h"

/* Fails where it has no symbols, or is not the kernel with this build id, which may be empty. */
struct elf_image *vmlinux_open(const char *path, const struct build_id *id, GError **error);

/* Looks where distributions and builds put it. `symfs` may be NULL. */
struct elf_image *vmlinux_find(const struct build_id *id, const char *symfs);

/* The address of a name, which may be an alias such as _text; 0 where there is none. */
uint64_t vmlinux_address(struct elf_image *vmlinux, const char *name);
