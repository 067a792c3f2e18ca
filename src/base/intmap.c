#include "base/intmap.h"

#include "base/huge_pages.h"

#include <glib.h>

void intmap_deinit(struct intmap *map)
{
	g_free(map->slots);
	*map = (struct intmap){ 0 };
}

void intmap_grow(struct intmap *map)
{
	struct intmap old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 8;
	map->slots = g_new0(struct intmap_slot, map->capacity);
	prefer_huge_pages(map->slots, map->capacity * sizeof(*map->slots));
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&old, slot));)
		*intmap_probe(map, slot->key) = *slot;
	g_free(old.slots);
}

void intmap_remove(struct intmap *map, uint64_t key)
{
	if (!intmap_get(map, key))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(intmap_probe(map, key) - map->slots);

	/* Later entries of the cluster move up, so that no probe stops short at the hole. */
	for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
		size_t home = hash_u64(map->slots[next].key) & mask;

		if (((next - home) & mask) >= ((next - hole) & mask)) {
			map->slots[hole] = map->slots[next];
			hole = next;
		}
	}
	map->slots[hole].value = 0;
	map->count--;
}
