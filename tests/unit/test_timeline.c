/*
 * The history of code and mappings, against models that look through everything for each question.
 */
#include "base/clock.h"
#include "code/bodies.h"
#include "machine/space.h"
#include "unit.h"

enum {
	BODIES = 150,
	BASE = 0x10000,
	LAST_TIME = 400,
	QUESTIONS = 300,
};

struct entry {
	struct sighting sighting;
	uint64_t vanished;
	const char *function; /* the latest that a report of it gave */
	char name[16];
};

struct model {
	GRand *chance;
	uint64_t space;
	struct entry entries[BODIES];
	unsigned count;
	struct timeline *timeline;
};

static char *parse(const char *symbol, enum code_tier *tier)
{
	*tier = TIER_UNKNOWN;
	return g_strdup(symbol);
}

static uint64_t below(struct model *model, uint64_t limit)
{
	return (uint64_t)g_rand_int_range(model->chance, 0, (int32_t)limit);
}

static bool holds(const struct sighting *sighting, uint64_t address)
{
	return address - sighting->address < sighting->size;
}

/* The last of an origin to begin by then; of those that began together, the last to arrive. */
static struct entry *latest(struct model *model, enum code_origin origin, uint64_t address,
			    uint64_t time, bool starting)
{
	struct entry *found = NULL;

	for (struct entry *entry = model->entries; entry < model->entries + model->count; entry++) {
		const struct sighting *sighting = &entry->sighting;

		if (sighting->origin == origin &&
		    (starting ? sighting->address == address : holds(sighting, address)) &&
		    sighting->absent <= time &&
		    (!found || sighting->absent >= found->sighting.absent))
			found = entry;
	}
	return found;
}

static const struct entry *expected(struct model *model, uint64_t address, uint64_t time)
{
	const struct entry *entry = latest(model, ORIGIN_DOTNET, address, time, false);
	uint64_t first = TIME_NEVER;

	/* A runtime's own word beats a map's, also when it says that the code has gone. */
	if (entry)
		return time < entry->vanished ? entry : NULL;
	entry = latest(model, ORIGIN_PERF_MAP, address, time, false);
	if (entry)
		return entry;
	/* Only a map's first name for an address reaches back. */
	for (entry = model->entries; entry < model->entries + model->count; entry++) {
		if (entry->sighting.origin == ORIGIN_PERF_MAP && holds(&entry->sighting, address))
			first = MIN(first, entry->sighting.absent);
	}
	return first == TIME_NEVER ? NULL : latest(model, ORIGIN_PERF_MAP, address, first, false);
}

static const char *expected_name(struct model *model, uint64_t address, uint64_t time)
{
	const struct entry *entry = expected(model, address, time);

	return entry ? entry->name : "none";
}

static struct entry *any_entry(struct model *model)
{
	return &model->entries[below(model, model->count)];
}

/* Its time is any, so most come late. Half of them are laid over an earlier one. */
static void add_one(struct model *model, enum code_origin origin)
{
	const struct sighting *under =
		model->count && below(model, 2) ? &any_entry(model)->sighting : NULL;
	struct entry *entry = &model->entries[model->count++];
	uint64_t time = 1 + below(model, LAST_TIME);

	g_snprintf(entry->name, sizeof(entry->name), "f%u", model->count);
	entry->vanished = TIME_NEVER;
	entry->function = entry->name;
	entry->sighting = (struct sighting){
		.address = under ? under->address - 8 + below(model, under->size + 8)
				 : BASE + below(model, model->space / 16) * 16,
		.size = (uint32_t)(1 + below(model, below(model, 10) ? 200 : model->space)),
		.origin = origin,
		.absent = time,
		.seen = time + (origin == ORIGIN_PERF_MAP ? below(model, 30) : 0),
		.symbol = entry->name,
	};
	timeline_add(model->timeline, &entry->sighting);
}

static bool is_overlaid(const struct model *model, const struct entry *entry)
{
	const struct sighting *own = &entry->sighting;

	for (const struct entry *other = model->entries; other < model->entries + model->count;
	     other++) {
		if (other != entry && other->sighting.origin == own->origin &&
		    other->sighting.absent >= own->absent &&
		    (holds(own, other->sighting.address) || holds(&other->sighting, own->address)))
			return true;
	}
	return false;
}

/* A runtime that reports living code again only adds details to it. */
static void repeat_one(struct model *model)
{
	struct entry *entry = any_entry(model);
	struct sighting again = entry->sighting;
	guint known = timeline_claims(model->timeline)->len;

	if (again.origin != ORIGIN_DOTNET || entry->vanished != TIME_NEVER ||
	    is_overlaid(model, entry))
		return;
	entry->function = "repeated";
	again.absent = again.seen = again.seen + below(model, LAST_TIME);
	again.details = &(struct code_details){ .function = entry->function };
	timeline_add(model->timeline, &again);
	assert_int_equal(timeline_claims(model->timeline)->len, known);
}

static void remove_one(struct model *model)
{
	uint64_t address = any_entry(model)->sighting.address, time = 1 + below(model, LAST_TIME);
	struct entry *entry = latest(model, ORIGIN_DOTNET, address, time - 1, true);

	if (entry)
		entry->vanished = MIN(entry->vanished, time);
	timeline_remove(model->timeline, address, time);
}

struct question {
	uint64_t address;
	uint64_t time;
};

static struct question any_question(struct model *model)
{
	const struct sighting *near = &any_entry(model)->sighting;

	return (struct question){ near->address - 1 + below(model, near->size + 2),
				  below(model, LAST_TIME + 10) };
}

/* A line is in doubt only until it was seen, and only against what held the address before it. */
static void check_candidates(struct model *model, const struct code_body *body,
			     struct question asked)
{
	const struct entry *newest = expected(model, asked.address, asked.time);

	assert_true(asked.time >= newest->sighting.absent && asked.time < newest->sighting.seen);
	for (const struct code_body *const *each = body->candidates + 1; *each; each++) {
		const struct entry *older =
			&model->entries[strtoul((*each)->symbol + 1, NULL, 10) - 1];

		assert_true(holds(&older->sighting, asked.address) && older != newest);
		assert_true(older->sighting.absent <= newest->sighting.absent);
	}
}

/* The answer is right, and stays right for as long as the timeline says. */
static void ask_one(struct model *model, struct body_cache *cache, unsigned *undecided)
{
	struct question asked = any_question(model);
	uint64_t until = TIME_NEVER;
	const struct code_body *body =
		body_cache_find(cache, model->timeline, asked.address, asked.time, true, &until);
	const struct code_body *newest = body && body->candidates ? body->candidates[0] : body;
	const char *name = newest ? newest->symbol : "none";

	assert_true(until > asked.time);
	assert_string_equal(name, expected_name(model, asked.address, asked.time));
	if (newest)
		assert_string_equal(newest->function,
				    expected(model, asked.address, asked.time)->function);
	if (newest != body)
		check_candidates(model, body, asked);
	*undecided += newest != body;
	asked.time += below(model, MIN(until - asked.time, LAST_TIME));
	assert_string_equal(name, expected_name(model, asked.address, asked.time));
	assert_ptr_equal(body, body_cache_find(cache, model->timeline, asked.address, asked.time,
					       true, NULL));
}

static char *answer(struct body_cache *cache, struct timeline *timeline, struct question asked)
{
	const struct code_body *body =
		body_cache_find(cache, timeline, asked.address, asked.time, false, NULL);

	return body ? g_strdup_printf("%s %" G_GUINT64_FORMAT " %u %" G_GUINT64_FORMAT,
				      body->symbol, body->id, body->version, body->start_time)
		    : g_strdup("none");
}

/* Two caches get the questions in opposite orders, and the timeline is the same afterwards. */
static void assert_order_does_not_matter(struct timeline *timeline,
					 const struct question *questions)
{
	scoped(body_cache) forwards = body_cache_create(parse);
	scoped(body_cache) backwards = body_cache_create(parse);
	g_autoptr(GPtrArray) answers = g_ptr_array_new_with_free_func(g_free);
	uint64_t generation = timeline_generation(timeline);
	guint claims = timeline_claims(timeline)->len;

	for (size_t i = 0; i < QUESTIONS; i++)
		g_ptr_array_add(answers, answer(forwards, timeline, questions[i]));
	for (size_t i = QUESTIONS; i-- > 0;) {
		g_autofree char *other = answer(backwards, timeline, questions[i]);

		assert_string_equal(other, answers->pdata[i]);
	}
	assert_int_equal(timeline_generation(timeline), generation);
	assert_int_equal(timeline_claims(timeline)->len, claims);
}

/*
 * `lines` is the percentage of sightings that are a map's. Gives how many answers were undecided.
 */
static unsigned compare(unsigned lines)
{
	unsigned undecided = 0;

	for (unsigned seed = 0; seed < 40; seed++) {
		g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
		scoped(timeline) timeline = timeline_create(1, NULL);
		scoped(body_cache) cache = body_cache_create(parse);
		struct model model = { chance, UINT64_C(256) << seed % 16, .timeline = timeline };
		struct question questions[QUESTIONS];

		while (model.count < BODIES) {
			add_one(&model,
				below(&model, 100) < lines ? ORIGIN_PERF_MAP : ORIGIN_DOTNET);
			if (!below(&model, 3))
				remove_one(&model);
			if (!below(&model, 3))
				repeat_one(&model);
			for (unsigned i = 0; i < 10; i++)
				ask_one(&model, cache, &undecided);
		}
		for (size_t i = 0; i < QUESTIONS; i++)
			questions[i] = any_question(&model);
		assert_order_does_not_matter(timeline, questions);
	}
	return undecided;
}

TEST(a_runtimes_events_in_any_order)
{
	assert_int_equal(compare(0), 0);
}

TEST(a_maps_lines_in_any_order)
{
	assert_true(compare(100) > 100);
}

TEST(both_together)
{
	assert_true(compare(50) > 10);
}

/* Code is written here and there into eight pages, which are looked at after each piece. */
TEST(unnamed_code_has_the_same_bounds_from_every_address)
{
	enum {
		PAGES = 8
	};

	for (unsigned seed = 0; seed < 20; seed++) {
		g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
		scoped(timeline) timeline = timeline_create(1, NULL);
		scoped(body_cache) cache = body_cache_create(parse);
		g_autofree uint8_t *now = g_malloc0((size_t)PAGES * CODE_PAGE_SIZE),
				   *before = g_malloc0((size_t)PAGES * CODE_PAGE_SIZE);
		struct model model = { chance };
		struct question questions[QUESTIONS];

		for (uint64_t time = 1; time <= 12; time++) {
			size_t size = 1 + below(&model, seed % 2 ? 300 : 5 * CODE_PAGE_SIZE);

			memset(now + below(&model, (size_t)PAGES * CODE_PAGE_SIZE - size), 0x90,
			       size);
			for (size_t at = 0; at < (size_t)PAGES * CODE_PAGE_SIZE;
			     at += CODE_PAGE_SIZE) {
				g_autoptr(GByteArray) runs = g_byte_array_new();

				page_runs_pack(runs, before + at, now + at);
				timeline_add_copy(timeline,
						  &(struct page_copy){ BASE + at, time, time - 1,
								       runs->data, runs->len });
				memcpy(before + at, now + at, CODE_PAGE_SIZE);
			}
		}
		for (size_t i = 0; i < QUESTIONS; i++) {
			uint64_t at = below(&model, (size_t)PAGES * CODE_PAGE_SIZE);
			const struct code_body *body =
				body_cache_find(cache, timeline, BASE + at, 20, false, NULL);

			questions[i] = (struct question){ BASE + at, below(&model, 20) };
			assert_true(body ? BASE + at - body->address < body->size : !now[at]);
			if (body)
				assert_ptr_equal(body,
						 body_cache_find(cache, timeline, body->address, 20,
								 false, NULL));
		}
		assert_order_does_not_matter(timeline, questions);
	}
}

TEST(mappings_at_any_time)
{
	struct dso dsos[BODIES] = { 0 };

	for (unsigned seed = 0; seed < 40; seed++) {
		g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
		struct model model = { chance };
		struct address_space space = { 0 }, copy = { 0 };
		struct mapping all[BODIES];

		for (size_t i = 0; i < BODIES; i++) {
			uint64_t start = below(&model, 1000);

			all[i] =
				(struct mapping){ start, start + 1 + below(&model, 200),
						  below(&model, 99), &dsos[i], .since = 2 * i + 1 };
			address_space_add(&space, &all[i]);
		}
		address_space_copy(&copy, &space);
		address_space_forget_past(&space);
		address_space_deinit(&space);
		for (size_t n = 0; n < QUESTIONS; n++) {
			uint64_t address = below(&model, 1200),
				 time = below(&model, 2 * BODIES + 2), until = TIME_NEVER,
				 next = TIME_NEVER;
			const struct mapping *found =
						     address_space_at(&copy, address, time, &until),
					     *wanted = NULL;

			for (size_t i = 0; i < BODIES; i++) {
				if (address < all[i].start || address >= all[i].end)
					continue;
				if (all[i].since <= time)
					wanted = &all[i];
				else
					next = MIN(next, all[i].since);
			}
			assert_int_equal(until, next);
			assert_ptr_equal(found ? found->dso : NULL, wanted ? wanted->dso : NULL);
			if (found && wanted)
				assert_int_equal(mapping_offset(found, address),
						 mapping_offset(wanted, address));
		}
		address_space_deinit(&copy);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_runtimes_events_in_any_order),
		cmocka_unit_test(a_maps_lines_in_any_order),
		cmocka_unit_test(both_together),
		cmocka_unit_test(unnamed_code_has_the_same_bounds_from_every_address),
		cmocka_unit_test(mappings_at_any_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
