/* Records, with the time 0, for what was there before the kernel began to report. */
#pragma once

#include "perfdata/meta.h"

#include <sys/types.h>

/* The kernel's image and its modules. */
void synthesize_kernel(GByteArray *to, const struct recorded_event *tracker);

/* A process's threads and executable mappings. False where its mappings may not be read. */
bool synthesize_process(GByteArray *to, const struct recorded_event *tracker, pid_t pid);

/* Only the name of a process's first thread. */
void synthesize_name(GByteArray *to, const struct recorded_event *tracker, pid_t pid);
