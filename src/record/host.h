/* The features that describe the machine and the run. */
#pragma once

#include "perfdata/meta.h"

#include <time.h>

void host_describe(struct perf_meta *meta, char *const *argv, clockid_t clock);

/* Appends the running kernel's entry for FEATURE_BUILD_ID. */
void host_pack_kernel_build_id(GByteArray *to);
