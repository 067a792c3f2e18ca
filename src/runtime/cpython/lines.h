/* The three encodings in which CPython has given bytecode its source lines. */
#pragma once

#include "base/cursor.h"
#include "code/sighting.h"

#include <glib.h>

/* An array of struct code_line. It ends with the function's start, as code/line_marks.h has it. */
GArray *python_lines_parse(struct cursor table, unsigned minor, uint32_t first_line,
			   const char *file);
