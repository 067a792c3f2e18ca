#include "code/bodies.h"

#include "base/clock.h"
#include "base/search.h"
#include "code/stable_name.h"
#include "code/unnamed.h"

#include <inttypes.h>

/* The ids of bodies that are no claim of their own process. They fit in a double, as JSON needs. */
#define DERIVED_ID (UINT64_C(1) << 52)

enum {
	MOST_CANDIDATES = 16,
	MOST_NAMED_CANDIDATES = 3,
	MOST_RIVALS = 512, /* a map may repeat a few names at one address without end */
};

/* The versions of one claim. */
struct lineage {
	const struct claim *claim; /* NULL for a body that stands for several */
	bool inherited;
	bool is_listed;	     /* the timeline's own claims lead to it */
	uint64_t generation; /* of the timeline, when they were worked out */
	struct code_body **versions;
	guint count;
};

/* What has been worked out from one timeline. */
struct shelf {
	struct timeline *timeline;
	struct intmap by_claim;
	struct intmap derived; /* unnamed code and sets of candidates, by a hash of what they are */
	GPtrArray *unlisted;   /* of struct lineage */
};

struct body_cache {
	symbol_parser *parse;
	body_filter *filter; /* or NULL */
	void *context;
	struct intmap shelves; /* by timeline */
	struct arena arena;
};

struct body_cache *body_cache_create(symbol_parser *parse)
{
	struct body_cache *cache = g_new0(struct body_cache, 1);

	cache->parse = parse;
	return cache;
}

void body_cache_destroy(struct body_cache *cache)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&cache->shelves, slot));) {
		struct shelf *shelf = slot->pointer;

		timeline_unref(shelf->timeline);
		intmap_deinit(&shelf->by_claim);
		intmap_deinit(&shelf->derived);
		g_ptr_array_unref(shelf->unlisted);
	}
	intmap_deinit(&cache->shelves);
	arena_deinit(&cache->arena);
	g_free(cache);
}

void body_cache_set_filter(struct body_cache *cache, body_filter *filter, void *context)
{
	cache->filter = filter;
	cache->context = context;
}

static struct shelf *shelf_of(struct body_cache *cache, struct timeline *timeline)
{
	struct intmap_slot *slot = intmap_claim(&cache->shelves, (uintptr_t)timeline);

	if (!slot->pointer)
		slot->pointer = arena_copy(
			&cache->arena,
			&(struct shelf){ timeline_ref(timeline), .unlisted = g_ptr_array_new() },
			sizeof(struct shelf));
	return slot->pointer;
}

static uint64_t derived_id(const struct timeline *timeline, uint64_t key)
{
	return DERIVED_ID | hash_u64(hash_u64(key) + (uint32_t)timeline_pid(timeline)) % DERIVED_ID;
}

static void name_body(struct body_cache *cache, const struct sighting *sighting,
		      struct code_body *body, const struct code_body *sibling)
{
	static const struct code_details no_details;

	body->kind = sighting->kind;
	body->origin = sighting->origin;
	body->seen = sighting->seen;
	body->symbol = sighting->symbol;
	body->details = sighting->details ?: &no_details;
	if (sibling && sibling->details == body->details) {
		body->function = sibling->function;
		body->tier = sibling->tier;
		return;
	}

	g_autofree char *function = cache->parse(sighting->symbol, &body->tier);

	body->function = name_stable(
		&cache->arena, body->details->function ?: arena_string(&cache->arena, function));
	if (sighting->tier != TIER_UNKNOWN)
		body->tier = sighting->tier;
	if (cache->filter)
		cache->filter(cache->context, body);
}

static GArray *versions_of(const struct timeline *timeline, const struct claim *claim,
			   bool inherited)
{
	static const struct page_history no_looks;
	const struct code_details *details = claim->sighting.details;
	struct claim_span span = timeline_span(timeline, claim, inherited);
	/* A runtime may overwrite the code that it throws away, and that is no patch. */
	bool may_be_erased = details && details->bytes && details->discard;

	return versions_derive(may_be_erased ? &no_looks : timeline_pages(timeline), claim, &span);
}

/* Bodies that have been handed out keep their place. */
static const struct lineage *brought_up_to_date(struct body_cache *cache,
						const struct timeline *timeline,
						struct lineage *lineage)
{
	if (!lineage->claim || lineage->generation == timeline_generation(timeline))
		return lineage;

	g_autoptr(GArray) versions = versions_of(timeline, lineage->claim, lineage->inherited);
	struct code_body **known = lineage->versions;

	if (!known || versions->len > lineage->count)
		lineage->versions =
			arena_alloc(&cache->arena, versions->len * sizeof(struct code_body *));
	for (guint i = 0; i < versions->len; i++) {
		struct code_body body = g_array_index(versions, struct code_body, i);

		name_body(cache, &lineage->claim->sighting, &body,
			  i	  ? lineage->versions[0]
			  : known ? known[0]
				  : NULL);
		body.pid = timeline_pid(timeline);
		body.id = lineage->inherited ? derived_id(timeline, lineage->claim->id)
					     : lineage->claim->id;
		lineage->versions[i] = known && i < lineage->count
					       ? known[i]
					       : arena_new(&cache->arena, struct code_body);
		*lineage->versions[i] = body;
	}
	lineage->count = versions->len;
	lineage->generation = timeline_generation(timeline);
	return lineage;
}

static struct lineage *add_lineage(struct body_cache *cache, struct shelf *shelf,
				   struct lineage model)
{
	struct lineage *lineage = arena_copy(&cache->arena, &model, sizeof(model));

	if (!model.is_listed)
		g_ptr_array_add(shelf->unlisted, lineage);
	return lineage;
}

static const struct lineage *lineage_of(struct body_cache *cache, struct shelf *shelf,
					const struct claim *claim, bool inherited)
{
	struct intmap_slot *slot = intmap_claim(&shelf->by_claim, (uintptr_t)claim);

	if (!slot->pointer)
		slot->pointer =
			add_lineage(cache, shelf, (struct lineage){ claim, inherited, !inherited });
	return brought_up_to_date(cache, shelf->timeline, slot->pointer);
}

static const struct lineage *unnamed_lineage(struct body_cache *cache, struct shelf *shelf,
					     uint64_t address, uint64_t vacant_since)
{
	struct sighting code;
	char range[48];

	if (!unnamed_code_at(shelf->timeline, address, vacant_since, &code))
		return NULL;

	uint64_t key = hash_u64(hash_u64(code.address) + code.size) + code.absent;
	struct intmap_slot *slot = intmap_claim(&shelf->derived, key);

	if (!slot->pointer) {
		g_snprintf(range, sizeof(range), "0x%" PRIx64 "-0x%" PRIx64, code.address,
			   code.address + code.size);
		code.symbol = arena_string(&cache->arena, range);

		struct claim claim = { code, TIME_NEVER, derived_id(shelf->timeline, key),
				       UINT32_MAX };

		slot->pointer = add_lineage(
			cache, shelf,
			(struct lineage){ arena_copy(&cache->arena, &claim, sizeof(claim)) });
	}
	return brought_up_to_date(cache, shelf->timeline, slot->pointer);
}

static const struct code_body *version_at(const struct lineage *lineage, uint64_t time,
					  uint64_t *until)
{
	size_t next = search_first(i, 1, lineage->count, lineage->versions[i]->start_time > time);

	if (next < lineage->count)
		*until = MIN(*until, lineage->versions[next]->start_time);
	return lineage->versions[next - 1];
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The newest names, each once: "a | b | c | and more". They are sorted, so that rows merge. */
static const char *joined_names(struct body_cache *cache, const struct code_body *several,
				bool functions)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	bool has_more = several->has_more_candidates;

	for (const struct code_body *const *each = several->candidates; *each; each++) {
		const char *name = functions ? (*each)->function : (*each)->symbol;

		if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
			continue;
		if (names->len < MOST_NAMED_CANDIDATES)
			g_ptr_array_add(names, (char *)name);
		else
			has_more = true;
	}
	g_ptr_array_sort(names, compare_names);
	g_ptr_array_add(names, has_more ? "and more" : NULL);
	g_ptr_array_add(names, NULL);

	g_autofree char *joined = g_strjoinv(" | ", (char **)names->pdata);

	return arena_string(&cache->arena, joined);
}

/* `candidates` ends with NULL, and has at least two unless there are more. */
static const struct code_body *one_of(struct body_cache *cache, struct shelf *shelf,
				      const struct code_body *const *candidates, bool has_more)
{
	static const struct code_details no_details;
	const struct code_body *newest = candidates[0];
	uint64_t key = has_more;
	size_t count = 0;

	for (; candidates[count]; count++)
		key = hash_u64(hash_u64(key + candidates[count]->id) + candidates[count]->version);

	struct intmap_slot *slot = intmap_claim(&shelf->derived, key);

	if (slot->pointer)
		return ((struct lineage *)slot->pointer)->versions[0];

	struct code_body *body = arena_new(&cache->arena, struct code_body);

	*body = (struct code_body){
		.id = derived_id(shelf->timeline, key),
		.pid = newest->pid,
		.version = 1,
		.address = newest->address,
		.size = newest->size,
		.origin = newest->origin,
		.tier = newest->tier,
		.start_time = newest->start_time,
		.end_time = newest->seen ?: TIME_NEVER,
		.seen = newest->seen,
		.details = &no_details,
		.candidates = arena_copy(&cache->arena, candidates,
					 (count + 1) * sizeof(struct code_body *)),
		.has_more_candidates = has_more,
	};
	for (size_t i = 0; i < count; i++)
		body->tier =
			candidates[i]->tier == body->tier && !has_more ? body->tier : TIER_UNKNOWN;
	body->symbol = joined_names(cache, body, false);
	body->function = joined_names(cache, body, true);
	slot->pointer =
		add_lineage(cache, shelf,
			    (struct lineage){ .versions = arena_copy(&cache->arena, &body,
								     sizeof(struct code_body *)),
					      .count = 1 });
	return body;
}

static bool is_among(const struct code_body *const *candidates, const char *symbol)
{
	while (*candidates && strcmp((*candidates)->symbol, symbol) != 0)
		candidates++;
	return *candidates;
}

/* Gives `newest`, unless older code with other names may still have been at the address. */
static const struct code_body *with_rivals(struct body_cache *cache, struct shelf *shelf,
					   struct naming naming, const struct code_body *newest,
					   uint64_t address, uint64_t time, uint64_t *until)
{
	const struct code_body *candidates[MOST_CANDIDATES + 1] = { newest };
	size_t count = 1;

	for (unsigned rivals = 0; !naming.inherited; rivals++) {
		naming = timeline_rival(shelf->timeline, naming.claim, address, time);
		*until = MIN(*until, naming.until);
		if (!naming.claim)
			break;
		if (rivals == MOST_RIVALS)
			return one_of(cache, shelf, candidates, true);
		if (is_among(candidates, naming.claim->sighting.symbol))
			continue;
		if (count == MOST_CANDIDATES)
			return one_of(cache, shelf, candidates, true);
		candidates[count++] = version_at(
			lineage_of(cache, shelf, naming.claim, naming.inherited), time, until);
	}
	return count > 1 ? one_of(cache, shelf, candidates, false) : newest;
}

const struct code_body *body_cache_find(struct body_cache *cache, struct timeline *timeline,
					uint64_t address, uint64_t time, bool named_only,
					uint64_t *until)
{
	struct naming naming = timeline_find(timeline, address, time);
	uint64_t unwanted = TIME_NEVER;

	until = until ?: &unwanted;
	*until = MIN(*until, naming.until);
	if (naming.claim && named_only && naming.claim->sighting.origin == ORIGIN_ANONYMOUS)
		return NULL;
	if (!naming.claim && (named_only || !timeline_pages(timeline)->pages.count))
		return NULL;

	struct shelf *shelf = shelf_of(cache, timeline);
	const struct lineage *lineage =
		naming.claim ? lineage_of(cache, shelf, naming.claim, naming.inherited)
			     : unnamed_lineage(cache, shelf, address, naming.vacant_since);
	const struct code_body *body = lineage ? version_at(lineage, time, until) : NULL;

	return body && naming.claim ? with_rivals(cache, shelf, naming, body, address, time, until)
				    : body;
}

const struct code_body *body_cache_function(struct body_cache *cache, struct timeline *timeline,
					    uint64_t identity, uint64_t time, uint64_t *until)
{
	struct naming naming = timeline_find_function(timeline, identity, time);

	if (until)
		*until = MIN(*until, naming.until);
	return naming.claim ? lineage_of(cache, shelf_of(cache, timeline), naming.claim, false)
				      ->versions[0]
			    : NULL;
}

const struct code_body *body_cache_narrow(struct body_cache *cache, struct timeline *timeline,
					  const struct code_body *several, uint32_t chosen)
{
	const struct code_body *kept[MOST_CANDIDATES + 1] = { 0 };
	size_t count = 0;

	for (size_t i = 0; several->candidates[i]; i++) {
		if (chosen >> i & 1)
			kept[count++] = several->candidates[i];
	}
	if (!count || several->has_more_candidates)
		return several;
	return count == 1 ? kept[0] : one_of(cache, shelf_of(cache, timeline), kept, false);
}

static void list_lineage(const struct lineage *lineage, GPtrArray *bodies)
{
	for (guint i = 0; i < lineage->count; i++)
		g_ptr_array_add(bodies, lineage->versions[i]);
}

/* A line that repeats another is listed only if a question has led to it. */
GPtrArray *body_cache_list_since(struct body_cache *cache, struct timeline *timeline,
				 size_t *position)
{
	const GPtrArray *claims = timeline_claims(timeline);
	struct shelf *shelf = shelf_of(cache, timeline);
	GPtrArray *bodies = g_ptr_array_new();

	for (; *position < claims->len; ++*position) {
		const struct claim *claim = claims->pdata[*position];

		if (intmap_get(&shelf->by_claim, (uintptr_t)claim) ||
		    !timeline_is_repetition(timeline, claim))
			list_lineage(lineage_of(cache, shelf, claim, false), bodies);
	}
	return bodies;
}

GPtrArray *body_cache_list(struct body_cache *cache, struct timeline *timeline)
{
	GPtrArray *bodies = body_cache_list_since(cache, timeline, &(size_t){ 0 });
	const GPtrArray *unlisted = shelf_of(cache, timeline)->unlisted;

	for (guint i = 0; i < unlisted->len; i++)
		list_lineage(brought_up_to_date(cache, timeline, unlisted->pdata[i]), bodies);
	return bodies;
}

uint8_t *named_code_bytes(const struct timeline *timeline, uint64_t address, uint64_t time)
{
	struct naming naming = timeline_find(timeline, address, time);

	if (!naming.claim)
		return NULL;

	g_autoptr(GArray) versions = versions_of(timeline, naming.claim, naming.inherited);
	struct code_body *all = (struct code_body *)versions->data;
	struct code_body *body =
		&all[search_first(i, 1, versions->len, all[i].start_time > time) - 1];

	body->details = naming.claim->sighting.details;
	return body_bytes(body);
}
