/* Says which instructions of V8's code call a builtin, and which are exits. */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/deopt/reasons.h"

/* A zeroed struct is empty. */
struct v8_remarks {
	GArray *remarks; /* of struct code_remark */
	uint8_t *bytes;	 /* the instructions, where V8 may erase them before they are copied */
};

void v8_remarks_deinit(struct v8_remarks *remarks);

/* Fills in those members of `details`. They last as long as `remarks` and `reasons`. */
void v8_remarks_read(struct v8_remarks *remarks, struct v8_heap *heap,
		     struct deopt_reasons *reasons, const struct v8_code *code,
		     struct code_details *details);
