#pragma once

#include "kernel/trace_fields.h"
#include "profile/replay.h"

/* Shows the fields of a recording's tracepoints, with its names for the kernel's addresses. */
struct trace_fields *replay_trace_fields(struct replay *replay);
