/* The frames of V8's interpreter, which is among its builtins. */
#pragma once

#include "runtime/runtime.h"

/* What the sighting of a builtin with this symbol needs for v8_frame_rule(), or NULL. */
const struct code_details *v8_builtin_details(const char *symbol);

/* See struct runtime. */
const struct rule *v8_frame_rule(const struct sighting *body, struct bare_code code,
				 const struct processor *processor, struct arena *arena,
				 const struct rule *frame_pointer);
uint32_t v8_position(const struct sighting *function, const struct interpreter_frame *frame);
