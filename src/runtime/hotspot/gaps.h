/* Tells the user what a JVM of an unknown layout will lack, where its code can still be named. */
#pragma once

#include "runtime/hotspot/survey.h"

void hotspot_gap_tell(const struct hotspot_vm *vm, const struct jit_target *target,
		      const char *feature, const char *reason);

/* For what its tables do not describe. */
void hotspot_gaps_tell(const struct hotspot_vm *vm, const struct jit_target *target);

/* For what they describe, but what has mostly made no sense when it was read. */
void hotspot_misreadings_tell(const struct hotspot_vm *vm, const struct survey_shared *shared,
			      const struct jit_target *target);
