/* Numbers strings from 0, in the order in which they first come. */
#pragma once

#include "base/scoped.h"

#include <stdint.h>

struct string_table {
	GPtrArray *strings; /* copies, by number */
	GHashTable *numbers;
};

struct string_table *string_table_create(void);
void string_table_destroy(struct string_table *table);
DEFINE_SCOPED(string_table, string_table_destroy)

uint32_t string_table_add(struct string_table *table, const char *text);
