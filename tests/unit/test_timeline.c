/* The timeline against a model that looks through everything for each question. */
#include "base/clock.h"
#include "code/timeline.h"
#include "unit.h"

enum {
	BODIES = 150,
	BASE = 0x10000,
	LAST_TIME = 400,
};

struct entry {
	struct sighting sighting;
	uint64_t vanished;
	char name[16];
};

struct model {
	GRand *chance;
	uint64_t space;
	struct entry entries[BODIES];
	unsigned count;
};

static uint64_t below(struct model *model, uint64_t limit)
{
	return (uint64_t)g_rand_int_range(model->chance, 0, (int32_t)limit);
}

static bool holds(const struct sighting *sighting, uint64_t address)
{
	return address - sighting->address < sighting->size;
}

/* The last to begin by then; of those that began together, the last to arrive. */
static struct entry *latest(struct model *model, uint64_t address, uint64_t time, bool starting)
{
	struct entry *found = NULL;

	for (struct entry *entry = model->entries; entry < model->entries + model->count; entry++) {
		const struct sighting *sighting = &entry->sighting;

		if ((starting ? sighting->address == address : holds(sighting, address)) &&
		    sighting->absent <= time &&
		    (!found || sighting->absent >= found->sighting.absent))
			found = entry;
	}
	return found;
}

static const char *expected_name(struct model *model, uint64_t address, uint64_t time)
{
	const struct entry *entry = latest(model, address, time, false);
	uint64_t first = TIME_NEVER;

	if (entry)
		return time < entry->vanished ? entry->name : NULL;
	/* Only a map's first name for an address reaches back. */
	for (entry = model->entries; entry < model->entries + model->count; entry++) {
		if (entry->sighting.origin == ORIGIN_PERF_MAP && holds(&entry->sighting, address))
			first = MIN(first, entry->sighting.absent);
	}
	return first == TIME_NEVER ? NULL : latest(model, address, first, false)->name;
}

static void add_one(struct model *model, struct timeline *timeline, enum code_origin origin)
{
	struct entry *entry = &model->entries[model->count++];
	uint64_t time = 1 + below(model, LAST_TIME);

	g_snprintf(entry->name, sizeof(entry->name), "f%u", model->count);
	entry->vanished = TIME_NEVER;
	entry->sighting = (struct sighting){
		.address = BASE + below(model, model->space / 16) * 16,
		.size = (uint32_t)(1 + below(model, below(model, 10) ? 200 : model->space)),
		.origin = origin,
		.absent = time,
		.seen = time + (origin == ORIGIN_PERF_MAP ? below(model, 3) : 0),
		.symbol = entry->name,
	};
	timeline_add(timeline, &entry->sighting);
}

static void remove_one(struct model *model, struct timeline *timeline)
{
	uint64_t address = model->entries[below(model, model->count)].sighting.address;
	uint64_t time = 1 + below(model, LAST_TIME);
	struct entry *entry = latest(model, address, time - 1, true);

	if (entry)
		entry->vanished = MIN(entry->vanished, time);
	timeline_remove(timeline, address, time);
}

/* The answer is right, and stays right for as long as the timeline says. */
static void ask_one(struct model *model, struct timeline *timeline)
{
	const struct sighting *near = &model->entries[below(model, model->count)].sighting;
	uint64_t address = near->address - 1 + below(model, near->size + 2);
	uint64_t time = below(model, LAST_TIME + 10), until;
	const struct code_body *body = timeline_find(timeline, address, time, true, &until);
	const char *name = body ? body->symbol : "none";

	assert_true(until > time);
	assert_string_equal(name, expected_name(model, address, time) ?: "none");
	time += below(model, MIN(until - time, LAST_TIME));
	assert_string_equal(name, expected_name(model, address, time) ?: "none");
}

static void compare(enum code_origin origin)
{
	for (unsigned seed = 0; seed < 40; seed++) {
		g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
		struct model model = { chance, UINT64_C(256) << seed % 16 };
		scoped(timeline) timeline = timeline_create(1, NULL);

		while (model.count < BODIES) {
			add_one(&model, timeline, origin);
			if (origin != ORIGIN_PERF_MAP && !below(&model, 3))
				remove_one(&model, timeline);
			for (unsigned i = 0; i < 10; i++)
				ask_one(&model, timeline);
		}
	}
}

TEST(a_runtimes_events_in_any_order)
{
	compare(ORIGIN_DOTNET);
}

TEST(a_maps_lines_in_any_order)
{
	compare(ORIGIN_PERF_MAP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_runtimes_events_in_any_order),
		cmocka_unit_test(a_maps_lines_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
