/* A comparison as a table and as JSON. */
#pragma once

#include "base/json.h"
#include "profile/comparison.h"

/* Both leave out a function whose share is below `percent_limit` on both sides. */
void diff_print(struct out *out, const struct comparison *comparison, double percent_limit);

/* Adds the keys "old", "new" and "functions" to an open object. */
void diff_json(struct json *json, const struct comparison *comparison, double percent_limit);

/* Parts of that: "old" and "new", and the numbers of one function. */
void diff_json_sides(struct json *json, const struct comparison *comparison);
void diff_json_change(struct json *json, const struct change *change);
