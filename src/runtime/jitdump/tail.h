/* Follows the jitdumps that a process announces by mapping them, or that we find. */
#pragma once

#include "runtime/origin.h"

extern const struct jit_origin jitdump_origin;
