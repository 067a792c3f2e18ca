/*
 * The places in an isolate where the data of regular expressions is: the compilation cache, which
 * has those that were made since the last full collection but one, and the pages of one space. No
 * symbol leads to either, so they are recognised by their shapes.
 */
#pragma once

#include "runtime/v8/isolates.h"

enum {
	CACHE_GENERATIONS = 2
};

/* A member is 0 where it was not found. */
struct regexp_places {
	uint64_t heap;
	uint64_t isolate;
	uint64_t cache; /* its part for regular expressions */
	uint64_t space;
	size_t page_link; /* the offset of the next page in a page's metadata */
	uint64_t data_map;
	uint64_t free_space_map;
};

/* `neighbour` is an object in the space. */
struct regexp_places regexp_places_find(struct v8_heap *heap, const struct v8_isolate *isolate,
					uint32_t data_type, uint64_t neighbour);

/* Gives the number of entries that there is room for in a table of the cache. */
uint32_t regexp_cache_table(const struct regexp_places *places, struct v8_heap *heap,
			    unsigned generation, uint64_t *table);
uint64_t regexp_cache_value(struct v8_heap *heap, uint64_t table, uint32_t entry);

/*
 * Adds the objects that the isolate's stack points to, and has pointed to, to an array. An
 * expression that takes much time is likely to be among them, but so are dead ones.
 */
void regexp_scan_stack(const struct regexp_places *places, struct v8_heap *heap, uint64_t *buffer,
		       GArray *found);

/* These give the start of a page of the space, or 0. The oldest pages tend to come first. */
uint64_t regexp_first_page(struct regexp_places *places, struct v8_heap *heap);
uint64_t regexp_next_page(const struct regexp_places *places, struct v8_heap *heap, uint64_t page);

bool regexp_is_page(const struct regexp_places *places, struct v8_heap *heap, uint64_t page);

/* Adds what looks like data on a page to an array of objects. `buffer` has room for a page. */
void regexp_scan_page(const struct regexp_places *places, struct v8_heap *heap, uint64_t page,
		      uint64_t *buffer, GArray *found);
