/* A row can stand for many threads and many routines. These tell which of them weighs most. */
#pragma once

#include "profile/table.h"

struct routine *row_heaviest_routine(const struct table *table, const struct row *row);
const struct profile_context *row_heaviest_context(const struct table *table,
						   const struct row *row);
