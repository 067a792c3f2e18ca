/* The builtins that look a property up where the code could not be made to fit its objects. */
#pragma once

#include "runtime/runtime.h"

extern const struct slow_helpers v8_inline_caches;
