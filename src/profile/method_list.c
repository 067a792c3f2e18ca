#include "profile/method_list.h"

#include "base/compare.h"
#include "jit/name_fit.h"

struct tally {
	uint64_t samples;
	uint64_t first;
	uint64_t last;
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

/* `tallies` leads from a body to its struct tally. */
static void add_bodies(GArray *methods, struct timeline *timeline, const GPtrArray *bodies,
		       const struct intmap *tallies)
{
	for (guint i = 0; i < bodies->len; i++) {
		const struct code_body *body = bodies->pdata[i];
		const struct tally *tally = intmap_pointer(tallies, (uintptr_t)body);

		if (body->version <= 1 || !i)
			g_array_append_vals(methods, &(struct method){ *body, timeline }, 1);

		struct method *method = &g_array_index(methods, struct method, methods->len - 1);

		add_version(method, body);
		if (!tally)
			continue;
		method->first_sample = method->samples ? method->first_sample : tally->first;
		method->last_sample = tally->last;
		method->samples += tally->samples;
	}
}

void method_list_add(GArray *methods, struct timeline *timeline, const GPtrArray *bodies)
{
	add_bodies(methods, timeline, bodies, &(struct intmap){ 0 });
}

static void count_sample(struct replay *replay, const struct replay_item *item,
			 struct intmap *tallies, struct arena *arena)
{
	const struct perf_sample *sample = &item->sample;
	bool in_kernel = sample->mode == PERF_RECORD_MISC_KERNEL;

	if (!in_kernel && sample->mode != PERF_RECORD_MISC_USER)
		return;

	struct process *process = in_kernel ? &replay->machine->kernel : item->thread->process;
	const struct code_body *body =
		resolver_frame(replay->resolver, process, sample->ip, sample->time).routine->body;

	if (!body)
		return;

	struct intmap_slot *slot = intmap_claim(tallies, (uintptr_t)body);

	if (!slot->pointer)
		slot->pointer = arena_copy(arena, &(struct tally){ .first = sample->time },
					   sizeof(struct tally));

	struct tally *tally = slot->pointer;

	tally->samples++;
	tally->last = sample->time;
}

static void add_process(GArray *methods, const struct process *process,
			const struct intmap *tallies)
{
	g_autoptr(GPtrArray) bodies = timeline_bodies(process->timeline);

	add_bodies(methods, process->timeline, bodies, tallies);
}

bool method_list_add_recording(GArray *methods, struct replay *replay, GError **error)
{
	const struct machine *machine = replay->machine;
	__attribute__((cleanup(intmap_deinit))) struct intmap tallies = { 0 };
	__attribute__((cleanup(arena_deinit))) struct arena arena = { 0 };
	GError *failure = NULL;
	struct replay_item item;

	while (replay_next(replay, &item, &failure)) {
		if (item.record.type == PERF_RECORD_SAMPLE)
			count_sample(replay, &item, &tallies, &arena);
	}
	if (failure) {
		g_propagate_error(error, failure);
		return false;
	}
	add_process(methods, &machine->kernel, &tallies);
	for (guint i = 0; i < machine->processes->len; i++)
		add_process(methods, machine->processes->pdata[i], &tallies);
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

struct wanted_name {
	const char *name;
	enum name_fit fit;
};

static bool fits(const struct code_body *body, const void *context)
{
	const struct wanted_name *wanted = context;

	return name_fit(wanted->name, body->symbol, body->function) == wanted->fit;
}

void method_list_keep_named(GArray *methods, const char *name)
{
	struct wanted_name wanted = { name, FIT_PART };

	for (guint i = 0; i < methods->len; i++) {
		const struct code_body *body = &g_array_index(methods, struct method, i).body;
		enum name_fit fit = name_fit(name, body->symbol, body->function);

		wanted.fit = MAX(wanted.fit, fit);
	}
	keep(methods, fits, &wanted);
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
