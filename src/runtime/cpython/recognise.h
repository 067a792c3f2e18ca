/* Finds out which CPython a process runs, and where that keeps things. */
#pragma once

#include "runtime/cpython/layout.h"
#include "runtime/walker.h"

/* See struct frame_walker. */
bool python_recognise(struct remote_reader *reader, const struct exports *exports,
		      struct interpreter *interpreter, GError **error);
