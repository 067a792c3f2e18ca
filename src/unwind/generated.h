/* Rules for generated code: from what its origin says, else from its bytes. */
#pragma once

#include "code/body.h"
#include "unwind/processor.h"

/* `code` covers the body, with `entry` 0. The last resort is `frame_pointer`. */
const struct rule *generated_rule(const struct sighting *body, struct bare_code code,
				  const struct processor *processor, struct arena *arena,
				  const struct rule *frame_pointer);

/* Whether it is a HotSpot method whose prologue is seen to set up no frame pointer. */
bool generated_lacks_frame_pointer(const struct code_body *body, const struct processor *processor);
