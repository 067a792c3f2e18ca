/*
 * Some programs move their own machine code to anonymous memory at the same address, to get huge
 * pages for it. Where the bytes are still the file's, that memory counts as a mapping of the file.
 */
#pragma once

#include "process/handle.h"
#include "process/maps.h"
#include "symbols/elf_image.h"

/*
 * `text` is a range of addresses, described as the mapping of `image` that it would be. This
 * appends the parts of it in which the process has the file's bytes to `same`, an array of struct
 * process_mapping. It returns whether that is all of it.
 */
bool moved_text_compare(pid_t pid, struct elf_image *image, const struct process_mapping *text,
			GArray *same);

/*
 * A copy of a process's mappings in which such memory is given as a mapping of its file. The paths
 * still belong to `mappings`.
 */
GArray *moved_text_restore(const struct process_handle *handle, const GArray *mappings);
