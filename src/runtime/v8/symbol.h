/* The symbols in V8's perf maps and jitdumps: see struct runtime. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/layout.h"

enum {
	V8_LONGEST_SYMBOL = 4096
};

extern const struct tier_mark v8_helpers[];

char *v8_symbol_parse(const char *symbol, enum code_tier *tier);

/* Cuts a symbol where V8 would, turns control characters into spaces, and frees the GString. */
char *v8_symbol_finish(GString *symbol, const struct v8_release *release);
