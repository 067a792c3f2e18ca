#include "machine/space.h"

#include "base/search.h"

/*
 * Mappings and the spaces that they replaced are counted references. A chain of them can be very
 * long, so this loops instead of recursing.
 */
static void release(struct mapping *first)
{
	GQueue waiting = G_QUEUE_INIT;

	for (struct mapping *mapping = first; mapping; mapping = g_queue_pop_head(&waiting)) {
		struct address_space *replaced = mapping->replaced;

		if (--mapping->references)
			continue;
		g_free(mapping);
		if (!replaced || --replaced->references)
			continue;
		for (size_t i = 0; i < replaced->count; i++)
			g_queue_push_head(&waiting, replaced->mappings[i]);
		g_free(replaced->mappings);
		g_free(replaced);
	}
}

void address_space_deinit(struct address_space *space)
{
	for (size_t i = 0; i < space->count; i++)
		release(space->mappings[i]);
	g_free(space->mappings);
	*space = (struct address_space){ 0 };
}

void address_space_copy(struct address_space *space, const struct address_space *from)
{
	space->count = space->capacity = from->count;
	space->mappings = g_new(struct mapping *, from->count);
	for (size_t i = 0; i < from->count; i++) {
		space->mappings[i] = from->mappings[i];
		space->mappings[i]->references++;
	}
}

size_t address_space_first_after(const struct address_space *space, uint64_t address)
{
	return search_first(i, 0, space->count, space->mappings[i]->end > address);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t index = address_space_first_after(space, address);

	return index < space->count && space->mappings[index]->start <= address
		       ? space->mappings[index]
		       : NULL;
}

const struct mapping *address_space_at(const struct address_space *space, uint64_t address,
				       uint64_t time, uint64_t *until)
{
	const struct mapping *mapping = address_space_find(space, address);

	while (mapping && mapping->since > time) {
		if (until)
			*until = MIN(*until, mapping->since);
		mapping = mapping->replaced ? address_space_find(mapping->replaced, address) : NULL;
	}
	return mapping;
}

static struct mapping *part_of(const struct mapping *whole, uint64_t start, uint64_t end)
{
	struct mapping *part = g_new(struct mapping, 1);

	*part = *whole;
	part->references = 1;
	if (part->replaced)
		part->replaced->references++;
	part->start = start;
	part->end = end;
	part->offset = mapping_offset(whole, start);
	return part;
}

static void replace(struct address_space *space, size_t first, size_t last,
		    struct mapping *const *parts, size_t count)
{
	size_t total = space->count - (last - first) + count;

	for (size_t i = first; i < last; i++)
		release(space->mappings[i]);
	if (total > space->capacity) {
		space->capacity = MAX(total * 2, 16);
		space->mappings = g_renew(struct mapping *, space->mappings, space->capacity);
	}
	memmove(&space->mappings[first + count], &space->mappings[last],
		(space->count - last) * sizeof(struct mapping *));
	memcpy(&space->mappings[first], parts, count * sizeof(struct mapping *));
	space->count = total;
}

/* A JIT that switches pages between writable and executable reports them over and over. */
static bool is_known(const struct address_space *space, const struct mapping *mapping)
{
	const struct mapping *known = address_space_find(space, mapping->start);

	return known && known->end >= mapping->end && known->dso == mapping->dso &&
	       (mapping->dso->kind == DSO_GENERATED ||
		mapping_offset(known, mapping->start) == mapping->offset);
}

/* A copy of `mapping` that remembers those from `first` up to `last`. */
static struct mapping *newcomer(const struct address_space *space, size_t first, size_t last,
				const struct mapping *mapping)
{
	struct mapping *copy = g_memdup2(mapping, sizeof(*mapping));

	copy->references = 1;
	copy->replaced = NULL;
	if (first < last && mapping->since) {
		copy->replaced = g_new0(struct address_space, 1);
		copy->replaced->references = 1;
		address_space_copy(copy->replaced, &(struct address_space){ space->mappings + first,
									    last - first });
	}
	return copy;
}

void address_space_forget_past(struct address_space *space)
{
	for (size_t i = 0; i < space->count; i++) {
		struct mapping *old = space->mappings[i], timeless = *old;

		if (!old->replaced)
			continue;
		timeless.since = 0;
		space->mappings[i] = newcomer(space, i, i, &timeless);
		release(old);
	}
}

bool address_space_add(struct address_space *space, const struct mapping *mapping)
{
	if (mapping->end <= mapping->start || is_known(space, mapping))
		return false;

	size_t first = address_space_first_after(space, mapping->start), last = first, count = 0;
	struct mapping *parts[3];

	while (last < space->count && space->mappings[last]->start < mapping->end)
		last++;
	if (first < last && space->mappings[first]->start < mapping->start)
		parts[count++] = part_of(space->mappings[first], space->mappings[first]->start,
					 mapping->start);
	parts[count++] = newcomer(space, first, last, mapping);
	if (first < last && space->mappings[last - 1]->end > mapping->end)
		parts[count++] = part_of(space->mappings[last - 1], mapping->end,
					 space->mappings[last - 1]->end);
	replace(space, first, last, parts, count);
	return true;
}

static bool mean_the_same(const struct mapping *a, const struct mapping *b)
{
	return a->dso == b->dso &&
	       (a->dso->kind == DSO_GENERATED || a->start - a->offset == b->start - b->offset);
}

bool address_space_extends(const struct address_space *space, const struct address_space *earlier)
{
	for (size_t i = 0; i < earlier->count; i++) {
		const struct mapping *old = earlier->mappings[i];
		uint64_t reached = old->start;

		for (size_t at = address_space_first_after(space, reached); reached < old->end;
		     at++) {
			if (at == space->count || space->mappings[at]->start > reached ||
			    !mean_the_same(space->mappings[at], old))
				return false;
			reached = space->mappings[at]->end;
		}
	}
	return true;
}

void address_space_prune(struct address_space *space,
			 bool (*exists)(void *context, uint64_t start, uint64_t end), void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < space->count; i++) {
		struct mapping *mapping = space->mappings[i];

		if (!mapping->anonymous || exists(context, mapping->start, mapping->end))
			space->mappings[kept++] = mapping;
		else
			release(mapping);
	}
	space->count = kept;
}

void address_space_mark_dsos(const struct address_space *space)
{
	for (size_t i = 0; i < space->count; i++)
		space->mappings[i]->dso->in_use = true;
}
