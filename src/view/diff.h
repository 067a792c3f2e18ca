/* A comparison as a table and as JSON. */
#pragma once

#include "base/json.h"
#include "profile/comparison.h"

struct diff_style {
	double percent_limit; /* a function whose share is below it on both sides is left out */
	bool with_noise;      /* the table also lists changes within noise, as JSON always does */
};

/* How the costs of a comparison are shown. */
struct cost_unit {
	const char *name; /* "ms", or "" for events */
	double size;
	int decimals;
};

struct cost_unit diff_cost_unit(const struct comparison *comparison);

void diff_print(struct out *out, const struct comparison *comparison,
		const struct diff_style *style);

/* Adds the keys "old", "new", "total" and "functions" to an open object. */
void diff_json(struct json *json, const struct comparison *comparison, double percent_limit);

/* Parts of that: "old" and "new", and the numbers of one function. */
void diff_json_sides(struct json *json, const struct comparison *comparison);
void diff_json_change(struct json *json, const struct comparison *comparison,
		      const struct change *change);
