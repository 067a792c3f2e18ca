/* The ELF files that a live process has mapped, and their functions at their run-time addresses. */
#pragma once

#include "base/notices.h"
#include "process/maps.h"
#include "process/view.h"
#include "symbols/elf_image.h"

/*
 * Opens the very file that is mapped, also where it has been deleted or replaced; otherwise fails,
 * with ERROR_UNSUPPORTED for one that is not ELF. It is known by `id`, or if that is empty, by the
 * mapping's inode.
 */
struct elf_image *mapped_elf_find(const struct process_view *view,
				  const struct process_mapping *mapping, const struct build_id *id,
				  GError **error);

/*
 * The same by inode. `*bias` is what its addresses have been moved by. Its debug file is looked for
 * through the view, which must outlive the result, and none is downloaded.
 */
struct elf_image *mapped_elf_open(const struct process_view *view,
				  const struct process_mapping *mapping, uint64_t *bias,
				  GError **error);

/* For debug files. The view must last as long as they are looked for. */
struct file_root file_root_of_view(const struct process_view *view);

struct native_function {
	uint64_t address;
	uint32_t size;
	const char *name; /* not demangled */
	const char *file;
};

struct natives;

/* Files are opened on first use. The view must outlive the result, but the mappings need not. */
struct natives *natives_create(const struct process_view *view, const GArray *mappings);

/* The same for the running kernel and its modules, from kallsyms. */
struct natives *natives_of_kernel(struct notices *notices);

void natives_destroy(struct natives *natives);
DEFINE_SCOPED(natives, natives_destroy)

/* The function's strings live as long as `natives`, here and below. */
bool natives_find(struct natives *natives, uint64_t address, struct native_function *function);

/* An array of every struct native_function, by address. */
GArray *natives_list(struct natives *natives);
