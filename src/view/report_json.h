/* A report's table as JSON. */
#pragma once

#include "base/json.h"
#include "profile/table.h"

/* One object of the "events" array, with the first `row_count` rows. */
void report_json_table(struct json *json, const struct table *table, size_t row_count);
