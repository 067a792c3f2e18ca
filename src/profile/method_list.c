#include "profile/method_list.h"

#include "base/compare.h"
#include "profile/gather.h"

struct tally {
	uint64_t samples;
	uint64_t first;
	uint64_t last;
	struct inlined_samples *inlined;
};

GArray *method_list_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct method));
}

static void add_version(struct method *method, const struct code_body *body)
{
	uint64_t start_time = method->body.start_time;

	if (method->body.bytes_state == BYTES_MISSING && body->bytes_state != BYTES_MISSING)
		method->body = *body;
	method->body.start_time = start_time;
	method->body.end_time = body->end_time;
}

/* `tallies` leads from a body to its struct tally, and from an inlined routine to its samples. */
static void add_bodies(GArray *methods, struct timeline *timeline, const GPtrArray *bodies,
		       const struct intmap *tallies)
{
	for (guint i = 0; i < bodies->len; i++) {
		const struct code_body *body = bodies->pdata[i];
		const struct tally *tally = intmap_pointer(tallies, (uintptr_t)body);

		if (body->version <= 1 || !i) {
			struct method first = { *body, timeline };

			first.body.start_time = body_compiled_time(body);
			g_array_append_val(methods, first);
		}

		struct method *method = &g_array_index(methods, struct method, methods->len - 1);

		add_version(method, body);
		if (!tally)
			continue;
		method->first_sample = method->samples ? method->first_sample : tally->first;
		method->last_sample = tally->last;
		/* No runtime has dated it, so it counts from when it is known to have run. */
		if (body->origin == ORIGIN_ANONYMOUS ||
		    (origin_is_surveyed(body->origin) &&
		     method->first_sample < method->body.start_time))
			method->body.start_time = method->first_sample;
		method->samples += tally->samples;
		for (struct inlined_samples *entry = tally->inlined, *next; entry; entry = next) {
			next = entry->next;
			entry->next = method->inlined;
			method->inlined = entry;
		}
	}
}

void method_list_add(GArray *methods, struct timeline *timeline, const GPtrArray *bodies)
{
	add_bodies(methods, timeline, bodies, &(struct intmap){ 0 });
}

struct tallies {
	struct intmap all;
	struct arena arena;
};

static void tallies_deinit(struct tallies *tallies)
{
	intmap_deinit(&tallies->all);
	arena_deinit(&tallies->arena);
}

static void count_sample(void *context, const struct profile *profile,
			 const struct replay_item *item, const struct leaf *leaf)
{
	struct intmap *tallies = &((struct tallies *)context)->all;
	struct arena *arena = &((struct tallies *)context)->arena;
	const struct perf_sample *sample = &item->sample;
	struct routine *routine = leaf->frame.routine;
	const struct code_body *body = routine->body;

	if (!body)
		return;

	struct intmap_slot *slot = intmap_claim(tallies, (uintptr_t)body);

	if (!slot->pointer)
		slot->pointer = arena_copy(arena, &(struct tally){ .first = sample->time },
					   sizeof(struct tally));

	struct tally *tally = slot->pointer;

	tally->samples++;
	tally->last = sample->time;
	if (!routine->inlined)
		return;
	slot = intmap_claim(tallies, (uintptr_t)routine);
	if (!slot->pointer)
		slot->pointer = tally->inlined =
			arena_copy(&profile->resolver->arena,
				   &(struct inlined_samples){ routine, 0, tally->inlined },
				   sizeof(struct inlined_samples));
	((struct inlined_samples *)slot->pointer)->samples++;
}

/* A body that stands for several is listed only if a sample was left in it. */
static void add_process(GArray *methods, struct body_cache *cache, const struct process *process,
			const struct intmap *tallies)
{
	g_autoptr(GPtrArray) all = body_cache_list(cache, process->timeline);
	g_autoptr(GPtrArray) bodies = g_ptr_array_sized_new(all->len);

	for (guint i = 0; i < all->len; i++) {
		if (!((struct code_body *)all->pdata[i])->candidates ||
		    intmap_get(tallies, (uintptr_t)all->pdata[i]))
			g_ptr_array_add(bodies, all->pdata[i]);
	}
	add_bodies(methods, process->timeline, bodies, tallies);
}

bool method_list_add_recording(GArray *methods, struct replay *replay, GError **error)
{
	const struct machine *machine = replay->machine;
	__attribute__((cleanup(tallies_deinit))) struct tallies tallies = { 0 };
	scoped(profile) profile = profile_of_observed_replay(
		replay, &(struct profile_options){ 0 },
		&(struct sample_observer){ count_sample, &tallies }, error);

	if (!profile)
		return false;
	add_process(methods, replay->resolver->bodies, &machine->kernel, &tallies.all);
	for (guint i = 0; i < machine->processes->len; i++)
		add_process(methods, replay->resolver->bodies, machine->processes->pdata[i],
			    &tallies.all);
	return true;
}

static void keep(GArray *methods, bool (*is_wanted)(const struct code_body *, const void *),
		 const void *context)
{
	struct method *all = (struct method *)methods->data;
	guint kept = 0;

	for (guint i = 0; i < methods->len; i++) {
		if (is_wanted(&all[i].body, context))
			all[kept++] = all[i];
	}
	g_array_set_size(methods, kept);
}

enum name_fit method_list_fit(const GArray *methods, const char *name)
{
	enum name_fit best = FIT_NONE;

	for (guint i = 0; i < methods->len; i++) {
		const struct code_body *body = &g_array_index(methods, struct method, i).body;
		enum name_fit fit = name_fit(name, body->symbol, body->function);

		best = MAX(best, fit);
	}
	return best;
}

static void choose_for(struct method *method, enum name_fit *best, enum name_fit fit,
		       const char *inlined, uint64_t samples)
{
	if (fit > *best) {
		*best = fit;
		method->chosen_for = inlined;
		method->chosen_samples = 0;
	}
	if (fit == *best && g_strcmp0(inlined, method->chosen_for) == 0)
		method->chosen_samples += samples;
}

static enum name_fit fit_of(struct method *method, const char *name, bool unsampled_too)
{
	const struct code_details *details = method->body.details;
	enum name_fit best = name_fit(name, method->body.symbol, method->body.function);

	method->chosen_for = NULL;
	for (const struct inlined_samples *entry = method->inlined; entry; entry = entry->next)
		choose_for(method, &best,
			   name_fit(name, routine_symbol(entry->function),
				    routine_function(entry->function)),
			   routine_symbol(entry->function), entry->samples);
	for (uint32_t i = 0; unsampled_too && i < details->line_count; i++) {
		const char *inlined = details->lines[i].inlined;

		if (inlined)
			choose_for(method, &best, name_fit(name, inlined, inlined), inlined, 0);
	}
	return best;
}

static enum name_fit best_fit(GArray *methods, const char *name, bool unsampled_too)
{
	enum name_fit best = FIT_NONE;

	for (guint i = 0; i < methods->len; i++) {
		enum name_fit fit =
			fit_of(&g_array_index(methods, struct method, i), name, unsampled_too);

		best = MAX(best, fit);
	}
	return best;
}

void method_list_keep_named(GArray *methods, const char *name)
{
	g_autofree char *bare = name_without_marks(name);
	struct method *all = (struct method *)methods->data;
	enum name_fit best = best_fit(methods, bare, false);
	bool unsampled_too = best == FIT_NONE;
	guint kept = 0;

	if (unsampled_too)
		best = best_fit(methods, bare, true);
	for (guint i = 0; best != FIT_NONE && i < methods->len; i++) {
		if (fit_of(&all[i], bare, unsampled_too) == best)
			all[kept++] = all[i];
	}
	g_array_set_size(methods, kept);
}

static bool overlaps(const struct code_body *body, const void *context)
{
	const uint64_t *range = context;

	return body->address <= range[1] && body->address + body->size > range[0];
}

void method_list_keep_within(GArray *methods, uint64_t first, uint64_t last)
{
	keep(methods, overlaps, (const uint64_t[]){ first, last });
}

struct wanted_processes {
	const int *pids;
	size_t count;
};

static bool is_of_process(const struct code_body *body, const void *context)
{
	const struct wanted_processes *wanted = context;

	for (size_t i = 0; i < wanted->count; i++) {
		if (wanted->pids[i] == body->pid)
			return true;
	}
	return false;
}

void method_list_keep_processes(GArray *methods, const int *pids, size_t count)
{
	keep(methods, is_of_process, &(struct wanted_processes){ pids, count });
}

static int compare_by(const struct method *a, const struct method *b, enum method_order order)
{
	switch (order) {
	case ORDER_SIZE:
		return compare_u64(b->body.size, a->body.size);
	case ORDER_TIER:
		return compare_u64(a->body.tier, b->body.tier);
	case ORDER_NAME:
		return strcmp(a->body.function, b->body.function);
	case ORDER_SAMPLES:
		return compare_u64(b->samples, a->samples);
	case ORDER_TIME:
		return compare_u64(a->body.start_time, b->body.start_time);
	default:
		return a->body.pid != b->body.pid ? (a->body.pid > b->body.pid ? 1 : -1)
						  : compare_u64(a->body.address, b->body.address);
	}
}

/* The sort is stable, so bodies of one time stay in the order in which they were reported. */
static int compare_methods(const void *a, const void *b, void *context)
{
	enum method_order order = *(const enum method_order *)context;
	int result = compare_by(a, b, order);

	return result || order == ORDER_TIME ? result : compare_by(a, b, ORDER_ADDRESS);
}

void method_list_sort(GArray *methods, enum method_order order)
{
	g_array_sort_with_data(methods, compare_methods, &order);
}
