/* Where code that nobody has named begins and ends, as far as the copies of its pages tell. */
#pragma once

#include "code/timeline.h"

/*
 * Describes the code around an address, without a symbol. Padding, named code and the time of its
 * appearance bound it, so each of its addresses gives the same answer. `vacant_since` is that of
 * struct naming. False where no copy shows code at the address.
 */
bool unnamed_code_at(const struct timeline *timeline, uint64_t address, uint64_t vacant_since,
		     struct sighting *code);
