/* The table of `methods`, as text and as JSON. */
#pragma once

#include "base/json.h"
#include "profile/method_list.h"

/* Address, size, tier and name are always there. */
struct method_columns {
	bool pid;
	bool end;
	bool samples;
	bool times;	     /* when it was compiled, and with `samples` when it was running */
	bool long_addresses; /* as the kernel's are */
	int tier_width;
};

/* For rows that are not known yet. */
#define WIDEST_TIER 18

void method_table_heading(struct out *out, const struct method_columns *columns);
void method_table_row(struct out *out, const struct method *method,
		      const struct method_columns *columns);

/* Heading and rows. `pid` and the widths are set to fit. */
void method_table_print(struct out *out, const GArray *methods, struct method_columns columns);

/* The keys of one method, in an object that is open. Without `sampled`, its samples are null. */
void method_json(struct json *json, const struct method *method, bool sampled);
