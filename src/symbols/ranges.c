#include "symbols/ranges.h"

#include "base/compare.h"
#include "base/search.h"

#include <stdbool.h>

struct range {
	uint64_t start;
	uint64_t end;
	uint32_t number;
	uint32_t outer; /* the index of the nearest range that is still open at `start` */
};

void ranges_deinit(struct ranges *ranges)
{
	g_clear_pointer(&ranges->items, g_array_unref);
}

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t number)
{
	struct range range = { start, end, number };

	if (!ranges->items)
		ranges->items = g_array_new(false, false, sizeof(range));
	g_array_append_val(ranges->items, range);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return compare_u64(a->start, b->start) ?: compare_u64(a->number, b->number);
}

static uint32_t open_at(const struct range *items, uint32_t index, uint64_t address)
{
	while (index != NO_RANGE && items[index].end <= address)
		index = items[index].outer;
	return index;
}

void ranges_finish(struct ranges *ranges)
{
	if (!ranges->items)
		return;
	g_array_sort(ranges->items, compare_ranges);

	struct range *items = (struct range *)ranges->items->data;

	for (uint32_t i = 0; i < ranges->items->len; i++)
		items[i].outer = open_at(items, i - 1, items[i].start);
}

uint32_t ranges_find(const struct ranges *ranges, uint64_t address, uint64_t *until)
{
	if (!ranges->items)
		return NO_RANGE;

	const struct range *items = (const struct range *)ranges->items->data;
	size_t after = search_first(i, 0, ranges->items->len, items[i].start > address);

	if (after < ranges->items->len)
		*until = MIN(*until, items[after].start);

	uint32_t index = open_at(items, (uint32_t)after - 1, address);

	if (index == NO_RANGE)
		return NO_RANGE;
	*until = MIN(*until, items[index].end);
	return items[index].number;
}
