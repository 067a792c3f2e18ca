#include "profile/stack_runs.h"

#include "base/huge_pages.h"

static void place_by_context(struct stack_runs *runs, const struct table *table)
{
	const struct profile *profile = table->profile;
	g_autofree uint32_t *places = g_new0(uint32_t, profile->contexts->len + 1);

	for (guint i = 0; i < profile->entries->len; i++)
		places[profile_entry(profile, i)->context] +=
			table_takes_entry(table, profile_entry(profile, i));
	for (guint context = 0; context < profile->contexts->len; context++) {
		runs->count += places[context];
		places[context] = runs->count - places[context];
	}
	runs->stacks = g_new0(struct run_stack, runs->count + 1);
	prefer_huge_pages(runs->stacks, runs->count * sizeof(*runs->stacks));
	for (guint i = 0; i < profile->entries->len; i++) {
		const struct profile_entry *entry = profile_entry(profile, i);

		if (table_takes_entry(table, entry))
			runs->stacks[places[entry->context]++] =
				(struct run_stack){ i, (uint32_t)entry->stack + entry->depth - 1 };
	}
}

static uint32_t count_shared(const struct stack_runs *runs, uint32_t stack)
{
	int32_t level = 0;

	while (stack_runs_frame(runs, stack, level) != STACK_END &&
	       stack_runs_frame(runs, stack, level) == stack_runs_frame(runs, stack - 1, level))
		level++;
	return (uint32_t)level;
}

void stack_runs_init(struct stack_runs *runs, const struct table *table)
{
	uint32_t context = UINT32_MAX;

	*runs = (struct stack_runs){ (const uint32_t *)table->profile->frames->data };
	place_by_context(runs, table);
	for (uint32_t i = 0; i < runs->count; i++) {
		struct run_stack *stack = &runs->stacks[i];
		const struct profile_entry *entry = profile_entry(table->profile, stack->entry);

		stack->shared = entry->context == context ? count_shared(runs, i) : 0;
		context = entry->context;
		stack[1].before = stack->before;
		weight_add(&stack[1].before, entry->weight);
	}
	for (uint32_t i = runs->count; i-- > 0;) {
		uint32_t lower = i + 1;

		while (lower < runs->count && runs->stacks[lower].shared >= runs->stacks[i].shared)
			lower = runs->stacks[lower].lower;
		runs->stacks[i].lower = lower;
	}
}

void stack_runs_deinit(struct stack_runs *runs)
{
	g_clear_pointer(&runs->stacks, g_free);
}
