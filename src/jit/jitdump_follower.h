/* Follows the jitdumps that a process announces by mapping them. */
#pragma once

#include "jit/origin.h"

extern const struct jit_origin jitdump_origin;
