/* Follows the jitdumps that a process announces by mapping them, or that we find. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime jitdump_runtime;
