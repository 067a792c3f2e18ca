/* Copies the details of a sighting, which are valid only while it is reported. */
#pragma once

#include "base/arena.h"
#include "code/sighting.h"

/* Adds to a sighting's details whatever `more` has. */
void details_keep(struct arena *arena, struct sighting *sighting, const struct code_details *more);
