#include "code/versions.h"

#include "base/clock.h"
#include "base/compare.h"

#include <string.h>

/*
 * A runtime writes code first and names it afterwards, so a look just before a name was replaced
 * may already have seen the successor's bytes.
 */
#define NAMING_DELAY (10 * MILLISECOND)

enum {
	/* No real function is larger, and a wrong size must not cost a walk over gigabytes. */
	LARGEST_WITH_BYTES = 16 << 20,
};

static uint64_t page_of(uint64_t address)
{
	return address / CODE_PAGE_SIZE;
}

static size_t page_count(const struct claim *claim)
{
	if (claim->sighting.size > LARGEST_WITH_BYTES)
		return 0;
	return page_of(claim_end(claim) - 1) - page_of(claim->sighting.address) + 1;
}

/* The start of the claim's part in one of its pages. */
static uint64_t piece_start(const struct claim *claim, size_t page)
{
	return MAX(claim->sighting.address,
		   (page_of(claim->sighting.address) + page) * CODE_PAGE_SIZE);
}

static size_t piece_size(const struct claim *claim, size_t page)
{
	uint64_t start = piece_start(claim, page);

	return MIN(claim_end(claim) - start, CODE_PAGE_SIZE - start % CODE_PAGE_SIZE);
}

static int earlier_first(const void *left, const void *right)
{
	const struct code_change *a = left, *b = right;

	return compare_u64(a->time, b->time);
}

/* The changes to the claim's bytes whose earlier look lies in [from, to), one for each time. */
static GArray *changes_of(const struct page_history *history, const struct claim *claim,
			  uint64_t from, uint64_t to)
{
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct code_change));
	guint kept = 0;

	for (size_t page = 0; page < page_count(claim); page++)
		page_history_changes(history, piece_start(claim, page), piece_size(claim, page),
				     from, to, changes);
	g_array_sort(changes, earlier_first);
	for (guint i = 0; i < changes->len; i++) {
		struct code_change *all = (struct code_change *)changes->data;

		if (kept && all[kept - 1].time == all[i].time) {
			all[kept - 1].size += all[i].size;
			all[kept - 1].previous = MAX(all[kept - 1].previous, all[i].previous);
		} else {
			all[kept++] = all[i];
		}
	}
	return g_array_set_size(changes, kept);
}

/*
 * A patch changes a call or a constant here and there, whereas other code differs nearly
 * everywhere.
 */
static bool is_replacement(const struct claim *claim, const struct code_change *change)
{
	return change->size > claim->sighting.size / 4;
}

uint64_t versions_reach(const struct page_history *history, const struct claim *claim)
{
	g_autoptr(GArray) changes = changes_of(history, claim, 0, claim->sighting.seen);

	for (guint i = changes->len; i-- > 0;) {
		const struct code_change *change = &g_array_index(changes, struct code_change, i);

		if (is_replacement(claim, change))
			return MIN(change->previous, claim->sighting.absent);
	}
	return 0;
}

static size_t pages_seen(const struct page_history *history, const struct claim *claim,
			 uint64_t from, uint64_t to)
{
	size_t seen = 0;

	for (size_t page = 0; page < page_count(claim); page++)
		seen += page_history_first_look(history, piece_start(claim, page), from, to) !=
			TIME_NEVER;
	return seen;
}

/* The end of the time in which looks can be trusted to have seen this claim's code. */
static uint64_t end_of_trust(const struct page_history *history, const struct claim *claim,
			     const struct claim_span *span)
{
	if (!span->replaced)
		return span->end;

	uint64_t safe = span->end - MIN(span->end, NAMING_DELAY);

	if (pages_seen(history, claim, span->seen, safe))
		return safe;

	/*
	 * The only look came shortly before the successor was named. If a later look found other
	 * bytes, those are the successor's, and so the first look saw this claim's code.
	 */
	g_autoptr(GArray) later = changes_of(history, claim, span->seen, span->end + NAMING_DELAY);

	return later->len ? MIN(g_array_index(later, struct code_change, 0).time, span->end) : safe;
}

static bool is_all_padding(const struct code_body *body)
{
	g_autofree uint8_t *bytes = body_bytes(body);

	for (size_t i = 0; bytes && i < body->size; i++) {
		if (!is_padding(bytes[i]))
			return false;
	}
	return true;
}

static void use_looks(struct code_body *body, const struct claim *claim, uint64_t from, uint64_t to)
{
	size_t seen = pages_seen(body->history, claim, from, to);

	if (!seen || (seen < page_count(claim) && body->bytes_state == BYTES_CAPTURED))
		return;
	body->bytes_state = seen == page_count(claim) ? BYTES_CAPTURED : BYTES_PARTIAL;
	body->from_history = true;
	body->first_look = from;
	body->last_look = to - 1;
}

/* The pages were not copied again after the name came, so the last copies before it are used. */
static void use_earlier_looks(struct code_body *body, const struct claim *claim,
			      const struct claim_span *span)
{
	struct code_body earlier = *body;

	use_looks(&earlier, claim, span->reach ? span->reach + 1 : 0, span->seen);
	earlier.bytes_time = span->seen;
	earlier.start_time = span->reach;
	if (!is_all_padding(&earlier))
		*body = earlier;
}

static void add_patches(GArray *versions, const struct claim *claim)
{
	struct code_body body = g_array_index(versions, struct code_body, 0);
	g_autoptr(GArray) changes = changes_of(
		body.history, claim, MAX(body.first_look, body.bytes_time), body.last_look);

	for (guint i = 0; i < changes->len; i++) {
		const struct code_change *change = &g_array_index(changes, struct code_change, i);

		if (change->time > body.last_look)
			break;
		/* Nothing tells when between the two looks it happened. */
		body.start_time = MAX(change->previous + (change->time - change->previous) / 2,
				      body.start_time + 1);
		body.bytes_time = change->time;
		body.version++;
		if (body.bytes_state == BYTES_CAPTURED)
			body.bytes_state = BYTES_PATCHED;
		g_array_index(versions, struct code_body, versions->len - 1).end_time =
			body.start_time;
		g_array_append_val(versions, body);
	}
}

GArray *versions_derive(const struct page_history *history, const struct claim *claim,
			const struct claim_span *span)
{
	const struct code_details *details = claim->sighting.details;
	GArray *versions = g_array_sized_new(FALSE, FALSE, sizeof(struct code_body), 1);
	struct code_body body = {
		.version = 1,
		.address = claim->sighting.address,
		.size = claim->sighting.size,
		.start_time = span->start,
		.end_time = span->end,
		.bytes_state = details && details->bytes ? BYTES_CAPTURED : BYTES_MISSING,
		.history = history,
	};

	if (history->pages.count) {
		use_looks(&body, claim, span->seen, end_of_trust(history, claim, span));
		if (body.bytes_state == BYTES_MISSING && span->reaches_back)
			use_earlier_looks(&body, claim, span);
	}
	g_array_append_val(versions, body);
	if (body.from_history)
		add_patches(versions, claim);
	return versions;
}

bool versions_were_overwritten(const struct page_history *history, const struct claim *claim,
			       uint64_t time)
{
	g_autoptr(GArray) changes = history->pages.count
					    ? changes_of(history, claim, claim->sighting.seen, time)
					    : NULL;

	for (guint i = 0; changes && i < changes->len; i++) {
		const struct code_change *change = &g_array_index(changes, struct code_change, i);

		if (change->time <= time && is_replacement(claim, change))
			return true;
	}
	return false;
}
