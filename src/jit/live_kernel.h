/* The running kernel behind a struct live_code: its eBPF programs, and its memory. */
#pragma once

#include "base/error.h"
#include "jit/timeline.h"

struct live_kernel;

/* The timeline must outlive the result. */
struct live_kernel *live_kernel_create(struct timeline *timeline);
void live_kernel_destroy(struct live_kernel *kernel);

/* Tells the timeline of the programs that have come and gone since the last call. */
bool live_kernel_refresh(struct live_kernel *kernel, GError **error);

/* A program's code comes from the timeline, and any other from /proc/kcore. */
bool live_kernel_read(struct live_kernel *kernel, uint64_t address, uint8_t *bytes, size_t size,
		      GError **error);
