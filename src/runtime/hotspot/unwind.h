/* Unwinds through HotSpot's frames. See struct runtime for these functions. */
#pragma once

#include "runtime/runtime.h"

body_rule_finder hotspot_frame_rule;

uint32_t hotspot_position(const struct sighting *function, const struct interpreter_frame *frame);

bool hotspot_hides_callers(const struct code_details *details);

bool hotspot_lacks_frame_pointer(const struct code_body *body, const struct processor *processor);
