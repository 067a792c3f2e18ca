/* The frames of V8's interpreter, whose code is part of node's own file. */
#pragma once

#include "runtime/runtime.h"

/* See struct runtime. */
const struct rule *v8_native_rule(const char *symbol, bool interrupted, const struct rule *usual,
				  const struct processor *processor, struct arena *arena);
uint32_t v8_position(const struct sighting *function, const struct interpreter_frame *frame);
