/* The parts of a routine: the functions that were inlined into it, and its lines. */
#pragma once

#include "machine/resolver.h"

/* Where the code at an offset comes from: see debug_info_find(). False where nothing is known. */
bool routine_source(struct resolver *resolver, const struct routine *routine, uint32_t offset,
		    bool lines, struct source_chain *chain);

/* The innermost part at an offset, as finely as the resolver tells them apart; or `host` itself. */
struct routine *routine_part_at(struct resolver *resolver, struct routine *host, uint32_t offset);

/* The file of a part's line as the user wants to see it, or NULL. */
const char *routine_file(const struct routine *routine);

/* "chain.c:26", "Hot.java:9 (approximate)", or as in perf "??:0". The result lies in `scratch`. */
const char *routine_srcline(const struct routine *routine, GString *scratch);
