#include "base/string_table.h"

struct string_table *string_table_create(void)
{
	struct string_table *table = g_new(struct string_table, 1);

	table->strings = g_ptr_array_new_with_free_func(g_free);
	table->numbers = g_hash_table_new(g_str_hash, g_str_equal);
	return table;
}

void string_table_destroy(struct string_table *table)
{
	g_hash_table_destroy(table->numbers);
	g_ptr_array_unref(table->strings);
	g_free(table);
}

uint32_t string_table_add(struct string_table *table, const char *text)
{
	void *number;

	if (!g_hash_table_lookup_extended(table->numbers, text, NULL, &number)) {
		char *copy = g_strdup(text);

		number = GUINT_TO_POINTER(table->strings->len);
		g_ptr_array_add(table->strings, copy);
		g_hash_table_insert(table->numbers, copy, number);
	}
	return GPOINTER_TO_UINT(number);
}
