/* The source lines and the inlined functions of V8's code, from its tables of source positions. */
#pragma once

#include "base/arena.h"
#include "runtime/v8/code.h"
#include "runtime/v8/functions.h"

/* A zeroed struct is empty. */
struct v8_lines {
	GArray *lines; /* of struct code_line, with those of code/line_marks.h; or NULL */
	bool hides_inlined;
	struct arena names;
};

void v8_lines_deinit(struct v8_lines *lines);

/*
 * Where V8 has kept no positions, both give the line of the function's start, as an approximate
 * one. Compiled code from a script that has no file also gets the text of its lines.
 */
void v8_lines_of_code(struct v8_lines *lines, struct v8_heap *heap, struct script_cache *scripts,
		      const struct v8_code *code, const struct v8_function *function);
void v8_lines_of_bytecode(struct v8_lines *lines, struct v8_heap *heap, uint64_t bytecode,
			  const struct v8_function *function);
