#include "code/unnamed.h"

#include "base/clock.h"
#include "base/search.h"

enum {
	/*
	 * Code that runs over more pages than this without padding is cut at multiples of a block.
	 */
	MOST_WHOLE_PAGES = 3,
	BLOCK_SIZE = 4 * CODE_PAGE_SIZE,
	X86_RETURN = 0xc3,
	/*
	 * Unless it is a return, the last instruction may end in zeros, as a jump's distance does.
	 */
	LONGEST_ZERO_ENDING = 3,
};

struct place {
	uint64_t page;
	const struct page_piece *piece; /* or NULL */
	bool is_first;			/* of its page */
	bool is_last;
};

static struct place place_at(const struct page_history *history, uint64_t address)
{
	size_t count, offset = address % CODE_PAGE_SIZE;
	const struct page_piece *pieces = page_history_pieces(history, address, &count);
	size_t index = search_first(i, 0, count, pieces[i].end > offset);

	return (struct place){ address - offset,
			       index < count && pieces[index].start <= offset ? &pieces[index]
									      : NULL,
			       index == 0, index + 1 == count };
}

/*
 * The piece in the next page, or in the one before, that is the same code. Its `piece` may be NULL.
 */
static struct place neighbour(const struct page_history *history, struct place own, bool after)
{
	size_t count;
	uint64_t page = after ? own.page + CODE_PAGE_SIZE : own.page - CODE_PAGE_SIZE;
	const struct page_piece *pieces = page_history_pieces(history, page, &count);

	if (!count || !(after ? own.is_last : own.is_first) || (page > own.page) != after)
		return (struct place){ 0 };

	const struct page_piece *other = &pieces[after ? 0 : count - 1];
	size_t gap = after ? CODE_PAGE_SIZE - own.piece->end + other->start
			   : CODE_PAGE_SIZE - other->end + own.piece->start;
	/* A page's first look does not tell when its code appeared. */
	bool same_age = other->time == own.piece->time || !other->previous || !own.piece->previous;

	return gap < PADDING_RUN && same_age ? place_at(history, page + other->start)
					     : (struct place){ 0 };
}

static struct place furthest(const struct page_history *history, struct place place, bool after,
			     uint64_t last_page)
{
	for (struct place next;
	     place.page != last_page && (next = neighbour(history, place, after)).piece;)
		place = next;
	return place;
}

static uint8_t byte_at(const struct page_history *history, uint64_t address, uint64_t time)
{
	uint8_t byte;

	page_history_read(history, address, 1, time, &byte);
	return byte;
}

static bool is_code(const struct page_history *history, uint64_t address)
{
	const struct page_piece *piece = place_at(history, address).piece;

	return piece && !is_padding(byte_at(history, address, piece->time));
}

static uint64_t with_zero_ending(const struct page_history *history, uint64_t end, uint64_t limit)
{
	const struct page_piece *piece = place_at(history, end - 1).piece;
	uint64_t time = piece ? piece->time : 0, reached = end;

	if (!piece || byte_at(history, end - 1, time) == X86_RETURN)
		return end;
	while (reached < MIN(limit, end + LONGEST_ZERO_ENDING) && reached % CODE_PAGE_SIZE &&
	       !is_code(history, reached) && !byte_at(history, reached, time))
		reached++;
	return reached;
}

bool unnamed_code_at(const struct timeline *timeline, uint64_t address, uint64_t vacant_since,
		     struct sighting *code)
{
	const struct page_history *history = timeline_pages(timeline);
	const uint64_t reach = (uint64_t)MOST_WHOLE_PAGES * CODE_PAGE_SIZE,
		       block = address - address % BLOCK_SIZE;
	struct place own = place_at(history, address);

	if (!own.piece || block > UINT64_MAX - 2 * (uint64_t)BLOCK_SIZE)
		return false;

	struct place first = furthest(history, own, false, own.page - reach);
	struct place last = furthest(history, own, true, own.page + reach);

	if (last.page - first.page >= reach) {
		first = furthest(history, own, false, block);
		last = furthest(history, own, true, block + BLOCK_SIZE - CODE_PAGE_SIZE);
	}

	uint64_t start = first.page + first.piece->start, end = last.page + last.piece->end;
	uint64_t limit = end + LONGEST_ZERO_ENDING;

	timeline_gap(timeline, address, &start, &limit);
	for (end = MIN(end, limit); end > address + 1 && !is_code(history, end - 1);)
		end--;
	while (start < address && !is_code(history, start))
		start++;

	const struct page_piece *head = place_at(history, start).piece ?: own.piece;
	uint64_t look =
		page_history_first_look(history, start, MAX(head->time, vacant_since), TIME_NEVER);

	*code = (struct sighting){
		.address = start,
		.size = (uint32_t)(with_zero_ending(history, end, limit) - start),
		.absent = MAX(head->previous, vacant_since),
		.seen = look != TIME_NEVER ? look : vacant_since,
	};
	return true;
}
