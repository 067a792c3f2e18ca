/*
 * A search goes through the compilation cache, then through the pages that have had data before,
 * and then, if something is still wanted, through all pages. In a large heap that takes a minute,
 * so it also tries the pages that the stack leads to.
 */
#include "runtime/v8/regexps.h"

#include "runtime/v8/regexp_data.h"
#include "runtime/v8/regexp_places.h"

/* Searches earn this part of the time that passes, and can save it up to a limit. */
#define TIME_SHARE 100
#define MOST_SAVED ((int64_t)(80 * MILLISECOND))
/* A walk through all pages leaves this much to the quicker steps. */
#define RESERVE ((int64_t)(20 * MILLISECOND))
#define LAST_LOOK_TIME ((int64_t)(500 * MILLISECOND))
#define STACK_INTERVAL (100 * MILLISECOND)

enum {
	MOST_WANTED = 1 << 16,
	MOST_FOUND = 1 << 18,
	MOST_REMEMBERED_PAGES = 1024,
	MOST_PAGES = 1 << 18,
	ENTRIES_IN_A_STEP = 128,

	/* In the values of `found`. Only the cache's data is certain to be alive. */
	IS_CACHED = 2,
	UNKNOWABLE = 4,
};

enum step {
	STEP_NONE,
	STEP_CACHE,
	STEP_REMEMBERED_PAGES,
	STEP_ALL_PAGES,
};

/* The search in one isolate. */
struct search {
	const struct v8_isolate *isolate;
	unsigned generation;
	struct regexp_places places;
	GArray *remembered_pages;

	/* These hold from one collection to the next. */
	uint64_t quiet_since;
	struct intmap wanted; /* by the start of code: its key */
	struct intmap found;  /* by the key of code: its data */
	bool has_new_wishes;
	enum step step;
	uint32_t done; /* of the cache's entries, or of the remembered pages */

	/* The walk through all pages goes on where it was, also after a collection. */
	uint64_t next_page;
	uint32_t pages_walked;
	unsigned ends_to_pass;
	uint64_t next_stack_look;
};

struct v8_regexps {
	uint32_t data_type;
	struct intmap searches; /* by Heap */
	uint64_t *page_buffer;
	int64_t saved_time;
	uint64_t last_earned;
	bool is_hurried;
};

static void search_destroy(struct search *search)
{
	g_array_unref(search->remembered_pages);
	intmap_deinit(&search->wanted);
	intmap_deinit(&search->found);
	g_free(search);
}

struct v8_regexps *v8_regexps_create(void)
{
	struct v8_regexps *regexps = g_new0(struct v8_regexps, 1);

	regexps->saved_time = MOST_SAVED;
	regexps->last_earned = clock_now();
	return regexps;
}

void v8_regexps_destroy(struct v8_regexps *regexps)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&regexps->searches, slot));)
		search_destroy(slot->pointer);
	intmap_deinit(&regexps->searches);
	g_free(regexps->page_buffer);
	g_free(regexps);
}

static bool is_current(const struct search *search)
{
	return !search->isolate->is_collecting &&
	       search->quiet_since == search->isolate->quiet_since;
}

static void drop_if_stale(struct search *search)
{
	if (is_current(search))
		return;
	intmap_deinit(&search->wanted);
	intmap_deinit(&search->found);
	search->quiet_since = search->isolate->quiet_since;
	search->has_new_wishes = false;
	search->step = STEP_NONE;
}

static struct search *search_in(struct v8_regexps *regexps, struct v8_heap *heap,
				const struct v8_isolate *isolate, const struct v8_code *code)
{
	struct search *search = intmap_pointer(&regexps->searches, isolate->heap);

	if (search && search->generation == isolate->generation)
		return search;
	regexps->page_buffer = regexps->page_buffer ?: g_malloc(V8_PAGE_SIZE);
	regexps->data_type = regexps->data_type ?: regexp_data_type(heap);

	struct regexp_places places = regexp_places_find(heap, isolate, regexps->data_type,
							 regexp_code_neighbour(heap, code));

	if (remote_is_cut_off(heap->reader) || isolate->is_collecting)
		return NULL;
	g_clear_pointer(&search, search_destroy);
	search = g_new(struct search, 1);
	*search = (struct search){ isolate, isolate->generation, places,
				   g_array_new(FALSE, FALSE, sizeof(uint64_t)),
				   isolate->quiet_since };
	intmap_claim(&regexps->searches, isolate->heap)->pointer = search;
	return search;
}

/* The data that a search has found for some code, or 0. */
static uint64_t data_of(const struct search *search, uint64_t key)
{
	uint64_t data = intmap_get(&search->found, key);

	return data == UNKNOWABLE ? 0 : data & ~(uint64_t)IS_CACHED;
}

char *v8_regexps_symbol(struct v8_regexps *regexps, struct v8_heap *heap,
			const struct v8_isolate *isolate, const struct v8_code *code)
{
	struct search *search = search_in(regexps, heap, isolate, code);
	uint64_t key = regexp_code_key(heap, code), codes[REGEXP_CODES];

	if (!search || !key)
		return NULL;
	drop_if_stale(search);

	/* A young object may have moved since it was found. */
	uint64_t data = regexp_data_read(heap, regexps->data_type, data_of(search, key), codes);
	bool is_own = data && (codes[0] == key || codes[1] == key);
	char *symbol = is_own ? regexp_data_symbol(heap, data) : NULL;

	if (symbol) {
		intmap_remove(&search->wanted, code->start);
		return symbol;
	}
	if (remote_is_cut_off(heap->reader))
		return NULL;
	if (is_own) {
		intmap_claim(&search->found, key)->value = UNKNOWABLE;
	} else if (data_of(search, key)) {
		intmap_remove(&search->found, key);
		search->has_new_wishes = true;
	}
	if (!intmap_get(&search->wanted, code->start) && search->wanted.count < MOST_WANTED) {
		intmap_claim(&search->wanted, code->start)->value = key;
		search->has_new_wishes = true;
	}
	return NULL;
}

bool v8_regexps_has_found(const struct v8_regexps *regexps, const struct v8_isolate *isolate,
			  uint64_t start)
{
	const struct search *search = intmap_pointer(&regexps->searches, isolate->heap);

	return search && is_current(search) && data_of(search, intmap_get(&search->wanted, start));
}

static bool has_found_all(const struct search *search)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&search->wanted, slot));) {
		if (!intmap_get(&search->found, slot->value))
			return false;
	}
	return true;
}

/* Dead data that has not been swept away may claim the same code as the living. */
static void see_data(const struct v8_regexps *regexps, struct search *search, struct v8_heap *heap,
		     uint64_t object, bool is_cached)
{
	uint64_t codes[REGEXP_CODES];
	uint64_t data = regexp_data_read(heap, regexps->data_type, object, codes);

	for (size_t i = 0; data && i < REGEXP_CODES && search->found.count < MOST_FOUND; i++) {
		if (!is_object(codes[i]))
			continue;

		struct intmap_slot *slot = intmap_claim(&search->found, codes[i]);

		if (is_cached)
			slot->value = data | IS_CACHED;
		else if (!(slot->value & IS_CACHED))
			slot->value = slot->value && slot->value != data ? UNKNOWABLE : data;
	}
}

/* The steps do a small piece of work each time, and give whether that was the last. */
static bool step_through_cache(const struct v8_regexps *regexps, struct search *search,
			       struct v8_heap *heap)
{
	uint32_t first = search->done;
	uint64_t previous = 0;

	for (unsigned generation = 0; generation < CACHE_GENERATIONS; generation++) {
		uint64_t table;
		uint32_t capacity = regexp_cache_table(&search->places, heap, generation, &table);

		if (first >= capacity) {
			first -= capacity;
			continue;
		}
		for (uint32_t i = first; i < MIN(first + ENTRIES_IN_A_STEP, capacity); i++) {
			uint64_t value = regexp_cache_value(heap, table, i);

			if (value != previous)
				see_data(regexps, search, heap, value, true);
			if (remote_is_cut_off(heap->reader))
				break;
			previous = value;
			search->done++;
		}
		return false;
	}
	return !remote_is_cut_off(heap->reader);
}

/* Gives whether the page has any data. */
static bool see_page(struct v8_regexps *regexps, struct search *search, struct v8_heap *heap,
		     uint64_t page)
{
	g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	if (regexp_is_page(&search->places, heap, page))
		regexp_scan_page(&search->places, heap, page, regexps->page_buffer, objects);
	for (guint i = 0; i < objects->len; i++)
		see_data(regexps, search, heap, g_array_index(objects, uint64_t, i), false);
	return objects->len;
}

static bool step_through_remembered(struct v8_regexps *regexps, struct search *search,
				    struct v8_heap *heap)
{
	GArray *pages = search->remembered_pages;

	if (search->done >= pages->len)
		return true;

	bool has_data =
		see_page(regexps, search, heap, g_array_index(pages, uint64_t, search->done));

	if (remote_is_cut_off(heap->reader))
		return false;
	if (has_data)
		search->done++;
	else
		g_array_remove_index_fast(pages, search->done);
	return false;
}

static void remember_page(struct search *search, uint64_t page)
{
	GArray *pages = search->remembered_pages;

	for (guint i = 0; i < pages->len; i++) {
		if (g_array_index(pages, uint64_t, i) == page)
			return;
	}
	if (pages->len < MOST_REMEMBERED_PAGES)
		g_array_append_val(pages, page);
}

static void look_at_stack(struct v8_regexps *regexps, struct search *search, struct v8_heap *heap)
{
	g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct intmap pages = { 0 };

	regexp_scan_stack(&search->places, heap, regexps->page_buffer, objects);
	for (guint i = 0; i < objects->len; i++) {
		uint64_t data = regexp_data_of(heap, regexps->data_type,
					       g_array_index(objects, uint64_t, i));
		uint64_t page = data / V8_PAGE_SIZE * V8_PAGE_SIZE;

		if (page && !intmap_claim(&pages, page)->value++ &&
		    see_page(regexps, search, heap, page))
			remember_page(search, page);
	}
	intmap_deinit(&pages);
	search->next_stack_look = clock_now() + STACK_INTERVAL;
}

static bool step_through_pages(struct v8_regexps *regexps, struct search *search,
			       struct v8_heap *heap)
{
	if (clock_now() >= search->next_stack_look) {
		look_at_stack(regexps, search, heap);
		return has_found_all(search);
	}

	uint64_t page = regexp_is_page(&search->places, heap, search->next_page)
				? search->next_page
				: regexp_first_page(&search->places, heap);

	if (see_page(regexps, search, heap, page))
		remember_page(search, page);

	uint64_t next = page ? regexp_next_page(&search->places, heap, page) : 0;

	if (remote_is_cut_off(heap->reader))
		return false;
	search->next_page = ++search->pages_walked < MOST_PAGES ? next : 0;
	if (search->next_page)
		return false;
	search->pages_walked = 0;
	return --search->ends_to_pass == 0;
}

static void begin_step(struct search *search, enum step step)
{
	search->step = has_found_all(search) ? STEP_NONE : step;
	search->done = 0;
	search->ends_to_pass = search->next_page ? 2 : 1;
}

/* Such code is probably dead, and should not cause another walk. */
static void give_up(struct search *search)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&search->wanted, slot));) {
		if (!intmap_get(&search->found, slot->value))
			intmap_claim(&search->found, slot->value)->value = UNKNOWABLE;
	}
	search->step = STEP_NONE;
}

static void take_step(struct v8_regexps *regexps, struct search *search, struct v8_heap *heap)
{
	if (search->step == STEP_CACHE && step_through_cache(regexps, search, heap))
		begin_step(search, STEP_REMEMBERED_PAGES);
	else if (search->step == STEP_REMEMBERED_PAGES &&
		 step_through_remembered(regexps, search, heap))
		begin_step(search, STEP_ALL_PAGES);
	else if (search->step == STEP_ALL_PAGES && step_through_pages(regexps, search, heap))
		give_up(search);
}

/* The quick steps are not interrupted, or a stream of new wishes would keep them from ending. */
static bool has_work(struct search *search)
{
	drop_if_stale(search);
	if (search->has_new_wishes &&
	    (search->step == STEP_NONE || search->step == STEP_ALL_PAGES)) {
		search->has_new_wishes = false;
		begin_step(search, STEP_CACHE);
	}
	return search->step != STEP_NONE && search->wanted.count;
}

static bool may_work(const struct v8_regexps *regexps, const struct search *search)
{
	return regexps->saved_time + (regexps->is_hurried ? LAST_LOOK_TIME : 0) >
	       (search->step == STEP_ALL_PAGES ? RESERVE : 0);
}

void v8_regexps_hurry(struct v8_regexps *regexps)
{
	regexps->is_hurried = true;
}

bool v8_regexps_search(struct v8_regexps *regexps, struct v8_heap *heap,
		       const struct budget *budget)
{
	uint64_t now = clock_now();

	regexps->saved_time =
		MIN(regexps->saved_time + (int64_t)(now - regexps->last_earned) / TIME_SHARE,
		    MOST_SAVED);
	regexps->last_earned = now;
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&regexps->searches, slot));) {
		while (has_work(slot->pointer) && may_work(regexps, slot->pointer)) {
			/* The time for which we were not scheduled is no cost. */
			uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

			take_step(regexps, slot->pointer, heap);
			regexps->saved_time -=
				(int64_t)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start);
			if (budget_is_spent(budget))
				return false;
		}
	}
	return true;
}
