/*
 * An ELF file. Opening reads only the headers; tables load on first use. The file is read, not
 * mapped, so that it may shrink under us. One thread at a time may use an image.
 */
#pragma once

#include "base/error.h"
#include "symbols/build_id.h"
#include "symbols/debug_info.h"
#include "symbols/symtab.h"

struct elf_image;

struct elf_segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
	bool executable; /* a recording does not keep this */
};

/*
 * Takes over `fd`, also on failure. `path` is the file's name in its own root, for messages and
 * for finding its debug file. Fails with ERROR_UNSUPPORTED for a file that is not ELF.
 */
struct elf_image *elf_image_open(int fd, const char *path, GError **error);

/* From a copy of these bytes. */
struct elf_image *elf_image_from_memory(const void *bytes, size_t size, const char *name,
					GError **error);

/* The vdso of the running kernel, as this process has it. */
struct elf_image *elf_image_of_vdso(GError **error);

/* The running kernel's memory, as an image without symbols. */
struct elf_image *elf_image_of_kcore(GError **error);

void elf_image_destroy(struct elf_image *image);
DEFINE_SCOPED(elf_image, elf_image_destroy)

/* Looks for separate debug files under this folder first, before the first table loads. */
void elf_image_set_symfs(struct elf_image *image, const char *folder);

/* For the image of a running process: debug files are opened through `root`, and none is
 * downloaded.
 */
void elf_image_set_root(struct elf_image *image, struct file_root root);

struct elf_file *elf_image_file(const struct elf_image *image);

const struct build_id *elf_image_build_id(const struct elf_image *image);

/* EM_X86_64 and so on. */
unsigned elf_image_machine(const struct elf_image *image);

/* The loaded segments, which turn a file offset into the address that symbols use. */
const struct elf_segment *elf_image_segments(const struct elf_image *image, size_t *count);

/*
 * Functions from symtab, dynsym, the PLT (as NAME@plt), a separate debug file, and Go's own table.
 * Never NULL.
 */
const struct symtab *elf_image_symbols(struct elf_image *image);

/* The functions that have no symbol, as far as the unwind table tells them apart. Never NULL. */
const struct symtab *elf_image_unnamed(struct elf_image *image);

/* The function of either table that holds an address, or NULL. */
const struct symbol *elf_image_function(struct elf_image *image, uint64_t address);

/* The same. Quicker for a few addresses, but not the same pointer each time. */
const struct symbol *elf_image_symbol_at(struct elf_image *image, uint64_t address);

/* The DWARF of the file or of its debug file, or NULL. */
struct debug_info *elf_image_debug_info(struct elf_image *image);

/* The call frame information in .debug_frame, or NULL. Most files have only .eh_frame. */
Dwarf_CFI *elf_image_debug_frame(struct elf_image *image);

/* The address of an exported function or variable. It reads only dynsym. */
bool elf_image_export(struct elf_image *image, const char *name, uint64_t *address);

/* The bytes that are loaded at an address. */
bool elf_image_read(struct elf_image *image, uint64_t address, void *buffer, size_t size);
