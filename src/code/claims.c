#include "code/claims.h"

#include "base/search.h"

#include <string.h>

enum {
	PAGE_SHIFT = 12,
	/* A larger claim is on one shelf that every lookup reads, instead of on each page's. */
	LARGE_CLAIM = 256 << 10,
	/* YJIT writes a block over the jump that ended the one before, which lives on. */
	JUMP_SIZE = 5,
};

/* The claims that touch one page, oldest first. */
struct claim_shelf {
	uint32_t count;
	uint32_t capacity;
	struct claim *claims[];
};

void claim_index_deinit(struct claim_index *index)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&index->shelves, slot));)
		g_free(slot->pointer);
	intmap_deinit(&index->shelves);
	g_clear_pointer(&index->large, g_free);
}

static bool begins_after(const struct claim *claim, uint64_t time, uint32_t serial)
{
	return claim->sighting.absent > time ||
	       (claim->sighting.absent == time && claim->serial > serial);
}

static bool is_later(const struct claim *claim, const struct claim *other)
{
	return begins_after(claim, other->sighting.absent, other->serial);
}

static uint32_t first_after(const struct claim_shelf *shelf, uint64_t time, uint32_t serial)
{
	uint32_t count = shelf->count;

	/* Most claims arrive in order, and most questions are about the latest. */
	if (!count || !begins_after(shelf->claims[count - 1], time, serial))
		return count;
	return (uint32_t)search_first(i, 0, count, begins_after(shelf->claims[i], time, serial));
}

static struct claim_shelf *shelve(struct claim_shelf *shelf, struct claim *claim)
{
	uint32_t count = shelf ? shelf->count : 0;

	if (!shelf || count == shelf->capacity) {
		uint32_t capacity = count * 2 + 7;

		shelf = g_realloc(shelf, sizeof(*shelf) + capacity * sizeof(struct claim *));
		shelf->count = count;
		shelf->capacity = capacity;
	}

	uint32_t place = first_after(shelf, claim->sighting.absent, claim->serial);

	if (place < count)
		memmove(&shelf->claims[place + 1], &shelf->claims[place],
			(count - place) * sizeof(struct claim *));
	shelf->claims[place] = claim;
	shelf->count++;
	return shelf;
}

void claim_index_add(struct claim_index *index, struct claim *claim)
{
	if (claim->sighting.size > LARGE_CLAIM) {
		index->large = shelve(index->large, claim);
		return;
	}
	for (uint64_t page = claim->sighting.address >> PAGE_SHIFT;
	     page <= (claim_end(claim) - 1) >> PAGE_SHIFT; page++) {
		struct intmap_slot *slot = intmap_claim(&index->shelves, page);

		slot->pointer = shelve(slot->pointer, claim);
	}
}

static const struct claim_shelf *shelf_of(const struct claim_index *index, uint64_t address)
{
	return intmap_pointer(&index->shelves, address >> PAGE_SHIFT);
}

static void search_shelf(const struct claim_shelf *shelf, uint64_t address, uint64_t time,
			 struct claim_pair *pair)
{
	if (!shelf)
		return;

	uint32_t split = first_after(shelf, time, UINT32_MAX);
	uint32_t before = split, after = split;

	while (before > 0 && !claim_holds(shelf->claims[before - 1], address))
		before--;
	while (after < shelf->count && !claim_holds(shelf->claims[after], address))
		after++;
	if (before > 0 && (!pair->current || is_later(shelf->claims[before - 1], pair->current)))
		pair->current = shelf->claims[before - 1];
	if (after < shelf->count && (!pair->next || is_later(pair->next, shelf->claims[after])))
		pair->next = shelf->claims[after];
}

struct claim_pair claim_index_find(const struct claim_index *index, uint64_t address, uint64_t time)
{
	struct claim_pair pair = { 0 };

	search_shelf(shelf_of(index, address), address, time, &pair);
	search_shelf(index->large, address, time, &pair);
	return pair;
}

static const struct claim *last_before(const struct claim_shelf *shelf, uint64_t address,
				       const struct claim *later)
{
	for (uint32_t i = shelf ? first_after(shelf, later->sighting.absent, later->serial) : 0;
	     i-- > 0;) {
		if (shelf->claims[i] != later && claim_holds(shelf->claims[i], address))
			return shelf->claims[i];
	}
	return NULL;
}

const struct claim *claim_index_before(const struct claim_index *index, uint64_t address,
				       const struct claim *later)
{
	const struct claim *small = last_before(shelf_of(index, address), address, later);
	const struct claim *large = last_before(index->large, address, later);

	return !small || (large && is_later(large, small)) ? large : small;
}

static struct claim *last_starting_at(const struct claim_shelf *shelf, uint64_t address,
				      uint64_t time)
{
	for (uint32_t i = shelf ? first_after(shelf, time, UINT32_MAX) : 0; i-- > 0;) {
		if (shelf->claims[i]->sighting.address == address)
			return shelf->claims[i];
	}
	return NULL;
}

struct claim *claim_index_starting_at(const struct claim_index *index, uint64_t address,
				      uint64_t time)
{
	struct claim *small = last_starting_at(shelf_of(index, address), address, time);
	struct claim *large = last_starting_at(index->large, address, time);

	return !small || (large && is_later(large, small)) ? large : small;
}

static bool replaces(const struct claim *later, const struct claim *claim)
{
	uint64_t start = later->sighting.address;

	if (start > claim->sighting.address)
		return start + JUMP_SIZE < claim_end(claim) && claim_end(later) > claim_end(claim);
	return claim_end(later) > claim->sighting.address;
}

static const struct claim *first_successor(const struct claim_shelf *shelf,
					   const struct claim *claim, const struct claim *best)
{
	if (!shelf)
		return best;
	for (uint32_t i = first_after(shelf, claim->sighting.absent, claim->serial);
	     i < shelf->count && (!best || is_later(best, shelf->claims[i])); i++) {
		if (replaces(shelf->claims[i], claim))
			return shelf->claims[i];
	}
	return best;
}

/* Whatever replaces a claim covers its first byte or its last. */
const struct claim *claim_index_successor(const struct claim_index *index,
					  const struct claim *claim)
{
	const struct claim *best = first_successor(index->large, claim, NULL);

	best = first_successor(shelf_of(index, claim->sighting.address), claim, best);
	return first_successor(shelf_of(index, claim_end(claim) - 1), claim, best);
}

static void narrow(const struct claim_shelf *shelf, uint64_t address, uint64_t *start,
		   uint64_t *end)
{
	for (uint32_t i = 0; shelf && i < shelf->count; i++) {
		const struct claim *claim = shelf->claims[i];

		if (claim_end(claim) <= address)
			*start = MAX(*start, claim_end(claim));
		else if (claim->sighting.address > address)
			*end = MIN(*end, claim->sighting.address);
	}
}

void claim_index_gap(const struct claim_index *index, uint64_t address, uint64_t *start,
		     uint64_t *end)
{
	narrow(index->large, address, start, end);
	for (uint64_t page = *start >> PAGE_SHIFT; page <= (*end - 1) >> PAGE_SHIFT; page++)
		narrow(intmap_pointer(&index->shelves, page), address, start, end);
}
