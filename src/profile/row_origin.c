#include "profile/row_origin.h"

/* The id of the first of the entry's routines that counts for the row, or STACK_END. */
static uint32_t routine_in_row(const struct table *table, const struct profile_entry *entry,
			       const struct row *row)
{
	const uint32_t *stack = profile_stack(table->profile, entry);
	uint32_t sampled = profile_sampled(table->profile, entry);

	if (!table_takes_entry(table, entry))
		return STACK_END;
	if (table_row_of(table, entry, sampled) == row)
		return sampled;
	for (uint32_t i = 0; table->options.children && i < entry->depth; i++) {
		if (table_row_of(table, entry, stack[i]) == row)
			return stack[i];
	}
	return STACK_END;
}

static uint32_t heaviest(const struct table *table, const struct row *row, bool of_contexts)
{
	struct intmap sums = { 0 };
	uint64_t most = 0;
	uint32_t winner = 0;

	for (guint i = 0; i < table->profile->entries->len; i++) {
		const struct profile_entry *entry = profile_entry(table->profile, i);
		uint32_t routine = routine_in_row(table, entry, row);

		if (routine == STACK_END)
			continue;

		struct intmap_slot *sum =
			intmap_claim(&sums, of_contexts ? entry->context : routine);

		sum->value += MAX(entry->weight.period, 1);
		if (sum->value > most) {
			most = sum->value;
			winner = (uint32_t)sum->key;
		}
	}
	intmap_deinit(&sums);
	return winner;
}

struct routine *row_heaviest_routine(const struct table *table, const struct row *row)
{
	return profile_routine(table->profile, heaviest(table, row, false));
}

const struct profile_context *row_heaviest_context(const struct table *table, const struct row *row)
{
	return profile_context(table->profile, heaviest(table, row, true));
}
