/* Asks a launched node for its perf map, and removes the files that this caused. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime node_runtime;
