/* What the symbols in perf maps and jitdumps say, runtime by runtime. */
#pragma once

#include "code/sighting.h"

/*
 * Gives the function of a symbol: its name without prefix and tier marks, which all compilations
 * and fragments of one function share. That is the symbol itself where its form is unknown, and
 * then `*tier` is TIER_UNKNOWN. Free the result with g_free().
 */
char *code_name_parse(const char *symbol, enum code_tier *tier);
