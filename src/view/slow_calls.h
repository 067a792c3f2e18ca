/* Says who causes the time in a runtime's slow helpers, beside a report's table. */
#pragma once

#include "base/json.h"
#include "profile/table.h"

/* Their share of the event's samples, or 0 where that is too small to be pointed out. */
double slow_calls_percent(const struct table *table);

/* A heading and the heaviest callers. Each line begins with `margin`. */
void slow_calls_print(struct out *out, const struct table *table, const char *margin, size_t most);

/* A member of the event's object, if any sample was in such a helper. */
void slow_calls_json(struct json *json, const struct table *table);
