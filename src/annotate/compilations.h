/* Finds a function again in another profile, with the other compilations of it. */
#pragma once

#include "annotate/subject.h"

/*
 * An array of struct subject, in time order: the sampled compilations of the routine's function.
 * `position` gets the one that is the routine, which may be of another profile; with `patched`, its
 * latest version there. Where that has no samples, it is the routine itself, with no hits.
 */
GArray *compilations_of(const struct subjects *subjects, uint32_t event, struct routine *routine,
			bool patched, guint *position);
