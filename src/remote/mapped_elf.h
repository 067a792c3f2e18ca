/* Opens the ELF file behind a mapping of a running process. */
#pragma once

#include "process/handle.h"
#include "process/maps.h"
#include "symbols/elf_image.h"

/*
 * Opens the very file that is mapped, also where it has been deleted or replaced; otherwise fails,
 * with ERROR_UNSUPPORTED for one that is not ELF. It is known by `id`, or if that is empty, by the
 * mapping's inode.
 */
struct elf_image *mapped_elf_find(const struct process_handle *handle,
				  const struct process_mapping *mapping, const struct build_id *id,
				  GError **error);

/*
 * The same by inode. `*bias` is what its addresses have been moved by. Its debug file is looked for
 * through the handle, which must outlive the result, and none is downloaded.
 */
struct elf_image *mapped_elf_open(const struct process_handle *handle,
				  const struct process_mapping *mapping, uint64_t *bias,
				  GError **error);

/* For debug files. The handle must last as long as they are looked for. */
struct file_root file_root_of_process(const struct process_handle *handle);
