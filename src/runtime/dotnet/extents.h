/*
 * The compiler says where an inlined statement begins, but not where the inlined method ends. So
 * its last stretch runs on over the rest of its caller's statement, with the calls in that.
 *
 * An instruction is certain to be an inlined method's if it leads to a later statement of that
 * method. A call is also certain if the method's IL has it and that of its callers does not.
 */
#pragma once

#include "runtime/dotnet/code_map.h"
#include "runtime/dotnet/lines.h"

/*
 * Gives all other code to the innermost caller that is certain. The stretches that this makes have
 * `doubted_node` set. Gives whether a call is among them.
 */
bool extents_trim(struct code_map *map, const struct line_sources *sources, struct definition root,
		  uint64_t address, uint32_t size);
