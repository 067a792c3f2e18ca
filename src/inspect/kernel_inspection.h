/* The running kernel behind a struct inspection: its eBPF programs, and its memory. */
#pragma once

#include "base/error.h"
#include "code/timeline.h"

struct kernel_inspection;

/* The timeline must outlive the result. */
struct kernel_inspection *kernel_inspection_create(struct timeline *timeline);
void kernel_inspection_destroy(struct kernel_inspection *kernel);

/* Tells the timeline of the programs that have come and gone since the last call. */
bool kernel_inspection_refresh(struct kernel_inspection *kernel, GError **error);

/* A program's code comes from the timeline, and any other from /proc/kcore. */
bool kernel_inspection_read(struct kernel_inspection *kernel, uint64_t address, uint8_t *bytes,
			    size_t size, GError **error);
