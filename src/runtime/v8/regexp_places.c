#include "runtime/v8/regexp_places.h"

#include "runtime/v8/regexp_data.h"

enum {
	WORD = sizeof(uint64_t),
	MOST_ROOTS = 4096,
	MAP_INSTANCE_WORDS = 8,
	SPACE_HEAP = 8,

	/* How far we look: around a Heap in its Isolate, and into the other objects. */
	ISOLATE_BEFORE_HEAP = 192 << 10,
	ISOLATE_AFTER_HEAP = 16 << 10,
	LIMITS_REACH = 0x60,
	THREAD_REACH = 0x280,
	CACHE_REACH = 0xa0,
	SPACE_REACH = 0x100,
	OWNER_REACH = 0x80,
	LINK_REACH = 0x180,

	/* The cache points to its isolate, and so does each of its four parts. Ours is the last. */
	CACHE_ISOLATES = 5,
	TABLE_CAPACITY = 2,
	TABLE_ENTRIES = 3,
	ENTRY_SIZE = 3,
	LARGEST_TABLE = 1 << 20,

	LARGEST_STACK = 16 << 20,
	SCANNED_STACK = 16 << 10,
};

static void find_cache(struct regexp_places *places, struct v8_heap *heap)
{
	uint64_t address = places->heap;

	for (size_t member = 0; member < ISOLATE_AFTER_HEAP; member += WORD) {
		uint64_t cache = remote_word(heap->reader, address + member);
		uint64_t isolate = cache % WORD ? 0 : remote_word(heap->reader, cache);
		unsigned count = 0;

		for (size_t offset = 0;
		     address - isolate < ISOLATE_BEFORE_HEAP && offset < CACHE_REACH;
		     offset += WORD) {
			count += remote_word(heap->reader, cache + offset) == isolate;
			if (count < CACHE_ISOLATES || isolate == address)
				continue;
			places->isolate = isolate;
			/* In node 18, the number of generations comes before their tables. */
			places->cache = cache + offset + WORD +
					(heap->layout.release->has_short_symbols ? WORD : 0);
			return;
		}
	}
}

static bool is_map_of_size(struct v8_heap *heap, uint64_t map, uint8_t words)
{
	return (uint8_t)heap_u32(heap, map, MAP_INSTANCE_WORDS) == words &&
	       heap_type_by_map(heap, map) != NO_TYPE;
}

/* The Map of free space is an early root, before those of the gaps of one and of two words. */
static void find_maps(struct regexp_places *places, struct v8_heap *heap, uint64_t later_root,
		      uint32_t data_type)
{
	for (uint64_t root = later_root; root && later_root - root < MOST_ROOTS * WORD;
	     root -= WORD) {
		uint64_t map = remote_word(heap->reader, root);
		uint32_t type = is_object(map) ? heap_type_by_map(heap, map) : NO_TYPE;
		uint64_t one = remote_word(heap->reader, root + WORD);
		uint64_t two = remote_word(heap->reader, root + 2 * WORD);

		if (type == data_type)
			places->data_map = map;
		if (type != NO_TYPE && is_map_of_size(heap, map, 0) &&
		    is_map_of_size(heap, one, 1) && is_map_of_size(heap, two, 2) &&
		    heap_type_by_map(heap, one) == heap_type_by_map(heap, two)) {
			places->free_space_map = map;
			return;
		}
	}
}

static uint64_t metadata_of(struct v8_heap *heap, uint64_t page)
{
	size_t offset = heap->layout.release->page_metadata;

	return offset ? remote_word(heap->reader, page + offset) : page;
}

static uint64_t space_of(struct v8_heap *heap, uint64_t heap_address, uint64_t page)
{
	uint64_t metadata = metadata_of(heap, page);

	for (size_t offset = 0; metadata && offset < OWNER_REACH; offset += WORD) {
		uint64_t space = remote_word(heap->reader, metadata + offset);

		if (space && space % WORD == 0 &&
		    remote_word(heap->reader, space + SPACE_HEAP) == heap_address)
			return space;
	}
	return 0;
}

struct regexp_places regexp_places_find(struct v8_heap *heap, const struct v8_isolate *isolate,
					uint32_t data_type, uint64_t neighbour)
{
	struct regexp_places places = {
		isolate->heap,
		.space = space_of(heap, isolate->heap, neighbour / V8_PAGE_SIZE * V8_PAGE_SIZE),
	};

	find_cache(&places, heap);
	find_maps(&places, heap, isolate->scripts_root, data_type);
	return places;
}

uint32_t regexp_cache_table(const struct regexp_places *places, struct v8_heap *heap,
			    unsigned generation, uint64_t *table)
{
	*table = places->cache ? remote_word(heap->reader, places->cache + generation * WORD) : 0;
	if (heap_type(heap, table) == NO_TYPE)
		return 0;

	uint64_t capacity = heap_element(heap, *table, TABLE_CAPACITY) >> 32;
	uint32_t length = (uint32_t)heap_smi(heap, *table, ARRAY_LENGTH);

	return capacity <= LARGEST_TABLE && length == TABLE_ENTRIES + capacity * ENTRY_SIZE
		       ? (uint32_t)capacity
		       : 0;
}

uint64_t regexp_cache_value(struct v8_heap *heap, uint64_t table, uint32_t entry)
{
	return heap_field(heap, table,
			  ARRAY_ELEMENTS + (TABLE_ENTRIES + (size_t)entry * ENTRY_SIZE + 1) * WORD);
}

/*
 * An isolate begins with the limit of its stack, which it has twice. Soon after come some places on
 * that stack, such as where JavaScript was entered. Gives the deepest of those.
 */
static uint64_t place_on_stack(const struct regexp_places *places, struct v8_heap *heap)
{
	uint64_t words[THREAD_REACH / WORD], limit = 0, deepest = 0;

	if (!places->isolate || !remote_read(heap->reader, places->isolate, words, sizeof(words)))
		return 0;
	for (size_t i = 0; !limit && i < LIMITS_REACH / WORD; i++) {
		if (words[i] == words[i + 1] || words[i] == words[i + 2])
			limit = words[i];
	}
	for (size_t i = 0; limit && i < G_N_ELEMENTS(words); i++) {
		if (words[i] > limit + SCANNED_STACK && words[i] - limit < LARGEST_STACK &&
		    words[i] % WORD == 0 && (!deepest || words[i] < deepest))
			deepest = words[i];
	}
	return deepest;
}

void regexp_scan_stack(const struct regexp_places *places, struct v8_heap *heap, uint64_t *buffer,
		       GArray *found)
{
	uint64_t end = place_on_stack(places, heap);
	size_t count =
		end ? remote_read_some(heap->reader, end - SCANNED_STACK, buffer, SCANNED_STACK) /
				WORD
		    : 0;
	struct intmap seen = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (is_object(buffer[i]) && !intmap_claim(&seen, buffer[i])->value++)
			g_array_append_val(found, buffer[i]);
	}
	intmap_deinit(&seen);
}

bool regexp_is_page(const struct regexp_places *places, struct v8_heap *heap, uint64_t start)
{
	struct v8_page page;

	return start && v8_page_at(heap, start, &page) && page.heap == places->heap &&
	       places->space && space_of(heap, places->heap, start) == places->space;
}

/* The start of a page's objects follows its Heap in the metadata. */
static uint64_t page_of(const struct regexp_places *places, struct v8_heap *heap, uint64_t metadata)
{
	if (!metadata || metadata % WORD)
		return 0;

	uint64_t objects =
		remote_word(heap->reader, metadata + heap->layout.release->page_heap + WORD);
	uint64_t page = objects / V8_PAGE_SIZE * V8_PAGE_SIZE;

	return regexp_is_page(places, heap, page) && metadata_of(heap, page) == metadata ? page : 0;
}

/* The pages are a list with links in both directions. */
static size_t find_link(const struct regexp_places *places, struct v8_heap *heap, uint64_t first)
{
	for (size_t offset = OWNER_REACH; offset < LINK_REACH; offset += WORD) {
		uint64_t next = remote_word(heap->reader, first + offset);

		if (next && remote_word(heap->reader, next + offset + WORD) == first &&
		    page_of(places, heap, next))
			return offset;
	}
	return 0;
}

uint64_t regexp_first_page(struct regexp_places *places, struct v8_heap *heap)
{
	for (size_t offset = 0; places->space && offset < SPACE_REACH; offset += WORD) {
		uint64_t metadata = remote_word(heap->reader, places->space + offset);
		uint64_t page = page_of(places, heap, metadata);

		if (page) {
			places->page_link = places->page_link ?: find_link(places, heap, metadata);
			return page;
		}
	}
	return 0;
}

uint64_t regexp_next_page(const struct regexp_places *places, struct v8_heap *heap, uint64_t page)
{
	if (!places->page_link)
		return 0;
	return page_of(places, heap,
		       remote_word(heap->reader, metadata_of(heap, page) + places->page_link));
}

/* Free space keeps the dead objects that it had, and their code's addresses may be in use again. */
void regexp_scan_page(const struct regexp_places *places, struct v8_heap *heap, uint64_t page,
		      uint64_t *buffer, GArray *found)
{
	const uint64_t data_map = places->data_map, free_map = places->free_space_map;
	size_t count = remote_read_some(heap->reader, page, buffer, V8_PAGE_SIZE) / WORD;
	/* Older releases give the size of free space in bytes, and newer ones in words. */
	size_t size_unit = heap->layout.release->major < 13 ? WORD : 1;

	for (size_t i = 0; data_map && free_map && i + 2 < count; i++) {
		if (buffer[i] == free_map) {
			size_t words = (buffer[i + 1] >> 32) / size_unit;

			i += words && words <= count - i ? words - 1 : 0;
		} else if (buffer[i] == data_map && regexp_data_may_begin(heap, buffer + i)) {
			g_array_append_val(found, (uint64_t){ page + i * WORD + 1 });
		}
	}
}
