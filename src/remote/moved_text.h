/*
 * Some programs move their own machine code to anonymous memory at the same address, to get huge
 * pages for it. Where the bytes are still the file's, that memory counts as a mapping of the file.
 */
#pragma once

#include "base/clock.h"
#include "process/handle.h"
#include "process/maps.h"
#include "symbols/elf_image.h"

/* The time to spend on one process. It is enough for some hundreds of megabytes. */
#define MOVED_TEXT_TIME (400 * MILLISECOND)

/*
 * `text` is a range of addresses, described as the mapping of `image` that it would be. This
 * appends the parts of it in which the process has the file's bytes to `same`, an array of struct
 * process_mapping. It stops at a time of clock_now(), and leaves in `text` what it has not
 * compared. It returns whether all that it did compare was the same.
 */
bool moved_text_compare(pid_t pid, struct elf_image *image, struct process_mapping *text,
			uint64_t deadline, GArray *same);

/*
 * A copy of a process's mappings in which such memory is given as a mapping of its file. The paths
 * still belong to `mappings`. What has not been compared by the deadline stays anonymous.
 */
GArray *moved_text_restore_by(const struct process_handle *handle, const GArray *mappings,
			      uint64_t deadline);

/* The same within MOVED_TEXT_TIME. */
GArray *moved_text_restore(const struct process_handle *handle, const GArray *mappings);
