/* Asks a launched node for its perf map, and removes the files that this caused. */
#pragma once

#include "runtime/origin.h"

extern const struct jit_origin node_origin;
