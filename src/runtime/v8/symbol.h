/* The symbols in V8's perf maps and jitdumps: see struct runtime. */
#pragma once

#include "runtime/runtime.h"

extern const struct tier_mark v8_helpers[];

char *v8_symbol_parse(const char *symbol, enum code_tier *tier);
