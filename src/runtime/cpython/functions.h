/* Reads the name, the file and the lines of a code object. */
#pragma once

#include "runtime/walker.h"

/* The start of a function's symbol, as CPython itself writes it in a perf map. */
#define PYTHON_PREFIX "py::"

/* See struct frame_walker. */
bool python_name_function(const struct interpreter *interpreter, struct remote_reader *reader,
			  const struct walked_frame *frame, const struct sighting_sink *sink);
