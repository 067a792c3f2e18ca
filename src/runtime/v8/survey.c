#include "runtime/v8/survey.h"

#include "base/compare.h"
#include "process/status.h"
#include "runtime/v8/owners.h"
#include "runtime/v8/sightings.h"

#include <sys/mman.h>

/* Checks and searches are spaced so that each takes about a hundredth of the time, within bounds.
 */
#define PAUSE_FACTOR 100
#define SHORTEST_CHECK_PAUSE (30 * MILLISECOND)
#define LONGEST_CHECK_PAUSE (500 * MILLISECOND)
/* A sample waits a little longer than this for its names. */
#define LONGEST_SEARCH_PAUSE (400 * MILLISECOND)
/* Code that is found now gives no name to samples that are older than this. */
#define OLDEST_SAMPLE (2 * SECOND)

enum {
	MOST_WAITING = 1 << 18,
	MOST_KNOWN_BYTECODE = 1 << 20,
};

/* Code or bytecode that has been reported. */
struct known {
	uint64_t start;
	uint32_t size;
	enum code_tier tier;
	struct function_key function;
	uint64_t compilation;
	uint64_t checked; /* when it was last seen to be there */
	uint64_t gone;	  /* or 0 */
	bool was_trusted; /* a sample has asked for it since then */
};

/* Addresses, each with the time at which it was added. */
struct questions {
	struct intmap code;
	struct intmap bytecode;
};

struct v8_survey {
	const struct jit_target *target;
	struct v8_heap heap;
	struct script_cache scripts;
	struct owners owners;
	GTree *code; /* of struct known, by its start */
	struct intmap bytecode;

	struct questions trusted; /* they were answered without a look */
	uint64_t last_check;
	uint64_t check_pause;

	struct questions waiting; /* for a search to find their functions */
	uint64_t search_began;	  /* or 0 */
	uint64_t search_time;
	uint64_t next_search;

	GArray *pages;	  /* the starts of those that may hold code */
	guint pages_done; /* in the complete look that is under way */
};

static int compare_starts(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct v8_survey *v8_survey_create(const struct jit_target *target, const struct v8_layout *layout)
{
	struct v8_survey *survey = g_new0(struct v8_survey, 1);

	survey->target = target;
	survey->heap = (struct v8_heap){ target->reader, *layout };
	survey->code = g_tree_new_full(compare_starts, NULL, NULL, g_free);
	survey->check_pause = SHORTEST_CHECK_PAUSE;
	survey->pages = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	return survey;
}

static void questions_deinit(struct questions *questions)
{
	intmap_deinit(&questions->code);
	intmap_deinit(&questions->bytecode);
}

static bool has_questions(const struct questions *questions)
{
	return questions->code.count || questions->bytecode.count;
}

static void add_question(struct intmap *questions, uint64_t address, uint64_t time)
{
	if (questions->count < MOST_WAITING && !intmap_get(questions, address))
		intmap_claim(questions, address)->value = time;
}

void v8_survey_destroy(struct v8_survey *survey)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&survey->bytecode, slot));)
		g_free(slot->pointer);
	intmap_deinit(&survey->bytecode);
	intmap_deinit(&survey->heap.types);
	script_cache_deinit(&survey->scripts);
	owners_deinit(&survey->owners);
	questions_deinit(&survey->trusted);
	questions_deinit(&survey->waiting);
	g_tree_unref(survey->code);
	g_array_unref(survey->pages);
	g_free(survey);
}

/* The last known code that begins before `end`, if it reaches beyond `start`. */
static struct known *known_between(struct v8_survey *survey, uint64_t start, uint64_t end)
{
	GTreeNode *after = g_tree_lower_bound(survey->code, &end);
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(survey->code);
	struct known *known = node ? g_tree_node_value(node) : NULL;

	return known && known->start + known->size > start ? known : NULL;
}

static bool is_same(const struct known *a, const struct known *b)
{
	return !a->gone && a->start == b->start && a->size == b->size && a->tier == b->tier &&
	       a->function.script == b->function.script &&
	       a->function.literal == b->function.literal && a->compilation == b->compilation;
}

static void end_known(struct known *known, const struct jit_poll *poll, uint64_t time)
{
	if (!known->gone)
		poll->sink->vanished(poll->sink->context, known->start, time);
	known->gone = known->gone ?: time;
}

/*
 * Forgets what lay where new code is, and gives when that place was last seen to hold something
 * else. Code that has not been asked for since its last check has had no samples since then.
 */
static uint64_t make_way(struct v8_survey *survey, const struct jit_poll *poll,
			 const struct v8_code *code)
{
	uint64_t absent = 0, now = clock_now();

	for (struct known *old;
	     (old = known_between(survey, code->start, code->start + code->size));) {
		absent = MAX(absent, old->gone ?: old->checked + 1);
		end_known(old, poll, old->was_trusted ? now : old->checked + 1);
		g_tree_remove(survey->code, &old->start);
	}
	return absent;
}

static struct v8_reporter reporter_for(struct v8_survey *survey, const struct jit_poll *poll,
				       uint64_t absent, uint64_t asked)
{
	uint64_t oldest = MAX(asked - MIN(asked, OLDEST_SAMPLE), survey->target->since);

	return (struct v8_reporter){ &survey->heap, &survey->scripts, poll->sink,
				     MAX(absent, oldest) };
}

/* Gives false where the code has to wait for a search. */
static bool take_code(struct v8_survey *survey, const struct jit_poll *poll,
		      const struct v8_code *code, uint64_t asked)
{
	struct v8_heap *heap = &survey->heap;
	struct known found = { code->start, code->size, code->tier, .checked = clock_now() };
	struct known *old = known_between(survey, code->start, code->start + 1);
	uint64_t function = 0;

	if (code->tier == TIER_BASELINE) {
		function = owners_find(&survey->owners, heap, code->data);
		if (!function)
			return false;
	} else if (v8_code_is_optimised(code)) {
		function = v8_code_function(heap, code);
		found.compilation = v8_code_element(heap, code, DEOPT_NUMBER);
		/* V8 clears this data once it has thrown the code away, but a frame may still run
		 * it. */
		if (!function) {
			if (old && (old->start != code->start || old->size != code->size))
				make_way(survey, poll, code);
			return true;
		}
	}
	if ((function && !function_key_read(heap, function, &found.function)) ||
	    remote_is_cut_off(heap->reader))
		return true;
	if (old && is_same(old, &found)) {
		*old = found;
		return true;
	}

	struct v8_reporter reporter =
		reporter_for(survey, poll, make_way(survey, poll, code), asked);

	if (v8_report_code(&reporter, code, function)) {
		struct known *known = g_memdup2(&found, sizeof(found));

		g_tree_insert(survey->code, &known->start, known);
	}
	return true;
}

/* `may_wait` is false once a whole search has passed since the question was asked. */
static void check_code(struct v8_survey *survey, const struct jit_poll *poll, uint64_t address,
		       uint64_t asked, bool may_wait)
{
	struct v8_heap *heap = &survey->heap;
	struct known *old = known_between(survey, address, address + 1);
	struct v8_page page;
	struct v8_code code;
	bool is_there =
		v8_page_around(heap, address, &page) &&
		((old && v8_code_at(heap, old->start, &code) && address - code.start < code.size) ||
		 v8_code_around(heap, &page, address, &code));

	if (is_there && code.tier == TIER_BASELINE)
		owners_add_isolate(&survey->owners, heap, &page, code.data);
	if (is_there && take_code(survey, poll, &code, asked))
		return;
	if (is_there && may_wait)
		add_question(&survey->waiting.code, address, asked);
	else if (old && !remote_is_cut_off(heap->reader) &&
		 process_is_running(remote_pid(heap->reader)))
		end_known(old, poll, clock_now());
}

static void check_bytecode(struct v8_survey *survey, const struct jit_poll *poll, uint64_t bytecode,
			   uint64_t asked, bool may_wait)
{
	struct v8_heap *heap = &survey->heap;
	struct known *old = intmap_pointer(&survey->bytecode, bytecode);
	struct known found = { bytecode, .checked = clock_now() };
	uint64_t present = heap_expect(heap, bytecode, heap->layout.types.bytecode);
	uint64_t function = present ? owners_find(&survey->owners, heap, present) : 0;
	struct v8_reporter reporter = reporter_for(survey, poll, old ? old->checked + 1 : 0, asked);
	struct v8_page page;

	if (present && !function && may_wait) {
		if (v8_page_around(heap, present, &page))
			owners_add_isolate(&survey->owners, heap, &page, present);
		add_question(&survey->waiting.bytecode, bytecode, asked);
		return;
	}
	if (!function || !function_key_read(heap, function, &found.function)) {
		/* Samples that are only a little older than the bytecode's end still get its name.
		 */
		if (old && !old->gone && present && !remote_is_cut_off(heap->reader)) {
			v8_report_unknown_bytecode(&reporter, bytecode);
			old->gone = old->checked = clock_now();
		}
		return;
	}
	if (!(old && is_same(old, &found)) && !v8_report_bytecode(&reporter, bytecode, function))
		return;
	if (old)
		*old = found;
	else if (survey->bytecode.count < MOST_KNOWN_BYTECODE)
		intmap_claim(&survey->bytecode, bytecode)->pointer =
			g_memdup2(&found, sizeof(found));
}

/* It is trusted only for as long as samples have kept asking, and so have kept it checked. */
static bool trust(struct v8_survey *survey, struct known *known, uint64_t now)
{
	if (!known || known->gone || (known->checked < survey->last_check && !known->was_trusted) ||
	    now - known->checked > 2 * LONGEST_CHECK_PAUSE)
		return false;
	known->was_trusted = true;
	return true;
}

void v8_survey_sampled(struct v8_survey *survey, const struct jit_poll *poll, uint64_t address)
{
	uint64_t now = clock_now();

	if (trust(survey, known_between(survey, address, address + 1), now))
		add_question(&survey->trusted.code, address, now);
	else
		check_code(survey, poll, address, now, true);
}

void v8_survey_interpreted(struct v8_survey *survey, const struct jit_poll *poll, uint64_t bytecode)
{
	uint64_t now = clock_now();

	if (trust(survey, intmap_pointer(&survey->bytecode, bytecode), now))
		add_question(&survey->trusted.bytecode, bytecode, now);
	else
		check_bytecode(survey, poll, bytecode, now, true);
}

/* Asks each question again. What there is no time for stays in `*questions`. */
static void check_all(struct v8_survey *survey, const struct jit_poll *poll,
		      struct questions *questions, uint64_t searched_since)
{
	struct questions all = *questions;
	uint64_t start = clock_now();

	*questions = (struct questions){ 0 };
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&all.code, slot));) {
		const struct known *known = known_between(survey, slot->key, slot->key + 1);

		if (remote_is_cut_off(survey->heap.reader))
			add_question(&questions->code, slot->key, slot->value);
		else if (!known || known->checked < start)
			check_code(survey, poll, slot->key, slot->value,
				   slot->value > searched_since);
	}
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&all.bytecode, slot));) {
		if (remote_is_cut_off(survey->heap.reader))
			add_question(&questions->bytecode, slot->key, slot->value);
		else
			check_bytecode(survey, poll, slot->key, slot->value,
				       slot->value > searched_since);
	}
	questions_deinit(&all);
}

static void check_trusted(struct v8_survey *survey, const struct jit_poll *poll)
{
	uint64_t start = clock_now();

	if (!poll->complete && start - survey->last_check < survey->check_pause)
		return;
	survey->last_check = start;
	check_all(survey, poll, &survey->trusted, 0);
	survey->check_pause = CLAMP((clock_now() - start) * PAUSE_FACTOR, SHORTEST_CHECK_PAUSE,
				    LONGEST_CHECK_PAUSE);
}

static void search_for_waiting(struct v8_survey *survey, const struct jit_poll *poll)
{
	uint64_t start = clock_now();

	if (!survey->search_began) {
		if (!has_questions(&survey->waiting) ||
		    (!poll->complete && start < survey->next_search))
			return;
		survey->search_began = start;
		survey->search_time = 0;
	}

	bool has_ended = owners_search(&survey->owners, &survey->heap, poll->budget);

	survey->search_time += clock_now() - start;
	if (!has_ended)
		return;
	check_all(survey, poll, &survey->waiting, survey->search_began);
	survey->search_began = 0;
	survey->next_search =
		clock_now() + MIN(survey->search_time * PAUSE_FACTOR, LONGEST_SEARCH_PAUSE);
}

/* Older releases leave a page's header out of the executable mapping. */
static void list_pages(struct v8_survey *survey)
{
	g_autoptr(GArray) mappings = process_mappings(remote_pid(survey->heap.reader), NULL);

	g_array_set_size(survey->pages, 0);
	survey->pages_done = 0;
	for (guint i = 0; mappings && i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (!(mapping->protection & PROT_EXEC) || !path_is_anonymous(mapping->path))
			continue;
		for (uint64_t start = mapping->start / V8_PAGE_SIZE * V8_PAGE_SIZE;
		     start < mapping->end && survey->pages->len < MOST_WAITING;
		     start += V8_PAGE_SIZE)
			g_array_append_val(survey->pages, start);
	}
}

static void walk_page(struct v8_survey *survey, const struct jit_poll *poll, uint64_t start)
{
	struct v8_page page;
	struct v8_code code;

	if (!v8_page_at(&survey->heap, start, &page))
		return;
	for (uint64_t at = start + CODE_ALIGNMENT; at - start < page.size; at += CODE_ALIGNMENT) {
		if (!v8_code_at(&survey->heap, at, &code))
			continue;
		check_code(survey, poll, at, clock_now(), true);
		at += code.size / CODE_ALIGNMENT * CODE_ALIGNMENT;
	}
}

/* A complete look also finds the code that has had no sample. */
static bool walk_pages(struct v8_survey *survey, const struct jit_poll *poll)
{
	if (!poll->resumed)
		list_pages(survey);
	while (survey->pages_done < survey->pages->len) {
		walk_page(survey, poll,
			  g_array_index(survey->pages, uint64_t, survey->pages_done++));
		if (budget_is_spent(poll->budget))
			break;
	}
	return survey->pages_done == survey->pages->len;
}

bool v8_survey_poll(struct v8_survey *survey, const struct jit_poll *poll)
{
	script_cache_tidy(&survey->scripts);
	check_trusted(survey, poll);
	search_for_waiting(survey, poll);
	return poll->complete && !has_questions(&survey->waiting) && walk_pages(survey, poll) &&
	       !has_questions(&survey->waiting);
}
