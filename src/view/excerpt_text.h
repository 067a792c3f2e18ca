/* What `disasm` prints for one excerpt. */
#pragma once

#include "annotate/excerpt.h"
#include "base/json.h"
#include "view/listing_text.h"

void excerpt_print(struct out *out, const struct excerpt *excerpt, const struct listing *listing,
		   const struct listing_style *style);

/* One object, with the keys of a method. */
void excerpt_json(struct json *json, const struct excerpt *excerpt, const struct listing *listing);
