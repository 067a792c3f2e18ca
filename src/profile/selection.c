#include "profile/selection.h"

#include "base/clock.h"
#include "base/compare.h"
#include "profile/stack_health.h"

static void clear_thread(void *thread)
{
	g_array_unref(((struct selected_thread *)thread)->samples);
}

static void add_sample(struct selection *selection, const struct replay_item *item, bool timed)
{
	const struct perf_sample *sample = &item->sample;
	uint32_t entry = profile_add(selection->profile, sample, item->thread);

	selection->start_time = MIN(selection->start_time, sample->time);
	selection->end_time = MAX(selection->end_time, sample->time);
	if (selection->traces)
		traces_add(selection->traces, selection->profile, entry, sample, item->thread);
	if (!timed)
		return;

	/* A sample that came late does not make time go back. */
	struct timed_sample kept = {
		selection->end_time, sample->period, entry,
		sample_leaf(selection->profile->resolver, sample, item->thread).offset
	};

	g_array_append_val(selection->samples, kept);
}

/* "cycles" also stands for "cycles:u". */
static bool is_named(const struct recorded_event *event, const char *name, bool exactly)
{
	return !name ||
	       (g_str_has_prefix(event->name, name) &&
		(!event->name[strlen(name)] || (!exactly && event->name[strlen(name)] == ':')));
}

static bool choose_event(struct selection *selection, const char *name, GError **error)
{
	const struct perf_meta *meta = selection->profile->meta;
	g_autoptr(GString) sampled = g_string_new(NULL);
	unsigned count = 0;

	for (unsigned i = 0; i < meta->event_count; i++) {
		if (!selection->profile->totals[i].samples)
			continue;
		g_string_append_printf(sampled, "%s%s", count++ ? ", " : "", meta->events[i]->name);
		if (selection->event ? name && is_named(meta->events[i], name, true)
				     : is_named(meta->events[i], name, false))
			selection->event = meta->events[i];
	}
	if (!count)
		return fail(error, ERROR_MISSING, "there are no samples to show");
	if (!selection->event)
		return fail(error, ERROR_MISSING, "there are no samples of '%s', only of %s", name,
			    sampled->str);
	if (count > 1 && !name)
		notice(selection->replay->machine->notices,
		       "there are samples of %s; taking the first, as --event names no other",
		       sampled->str);
	return true;
}

static bool takes_entry(const struct selection *selection, struct filter *filter,
			const struct profile_entry *entry)
{
	const struct profile *profile = selection->profile;
	const struct profile_context *who = profile_context(profile, entry->context);

	return who->event == selection->event->index &&
	       filter_takes_thread(filter, who->pid, who->tid, who->comm) &&
	       filter_takes_routine(filter,
				    profile_routine(profile, profile_sampled(profile, entry)));
}

static uint64_t thread_key(int32_t pid, int32_t tid)
{
	return pair_key((uint32_t)pid, (uint32_t)tid);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct selected_thread *a = left, *b = right;

	return compare_u64(b->weight.period, a->weight.period);
}

static void gather_threads(struct selection *selection)
{
	const struct profile *profile = selection->profile;
	struct intmap positions = { 0 };

	for (guint i = 0; i < selection->entries->len; i++) {
		const struct profile_entry *entry = selection_entry(selection, i);
		const struct profile_context *who = profile_context(profile, entry->context);
		struct intmap_slot *slot = intmap_claim(&positions, thread_key(who->pid, who->tid));

		if (!slot->value)
			slot->value =
				g_array_set_size(selection->threads, (guint)positions.count)->len;

		struct selected_thread *thread =
			selection_thread(selection, (guint)slot->value - 1);

		thread->pid = who->pid;
		thread->tid = who->tid;
		thread->comm = who->comm;
		weight_add(&thread->weight, entry->weight);
		weight_add(&selection->total, entry->weight);
	}
	g_array_sort(selection->threads, heaviest_first);
	for (guint i = 0; i < selection->threads->len; i++) {
		struct selected_thread *thread = selection_thread(selection, i);

		thread->samples = g_array_new(FALSE, FALSE, sizeof(uint32_t));
		intmap_claim(&positions, thread_key(thread->pid, thread->tid))->value = i + 1;
	}
	selection->thread_of_context = g_new(uint32_t, profile->contexts->len);
	for (guint i = 0; i < profile->contexts->len; i++) {
		const struct profile_context *who = profile_context(profile, i);

		selection->thread_of_context[i] =
			(uint32_t)intmap_get(&positions, thread_key(who->pid, who->tid)) - 1;
	}
	intmap_deinit(&positions);
}

static void keep_samples(struct selection *selection, const bool *taken)
{
	struct timed_sample *samples = (struct timed_sample *)selection->samples->data;
	uint32_t kept = 0;

	for (guint i = 0; i < selection->samples->len; i++) {
		if (!taken[samples[i].entry])
			continue;

		uint32_t context = profile_entry(selection->profile, samples[i].entry)->context;

		g_array_append_val(
			selection_thread(selection, selection->thread_of_context[context])->samples,
			kept);
		samples[kept++] = samples[i];
	}
	g_array_set_size(selection->samples, kept);
}

static void keep_traces(GArray *all, const bool *taken)
{
	struct trace *traces = (struct trace *)all->data;
	guint kept = 0;

	for (guint i = 0; i < all->len; i++) {
		if (taken[traces[i].entry])
			traces[kept++] = traces[i];
	}
	g_array_set_size(all, kept);
}

static void apply_filter(struct selection *selection, struct filter *filter)
{
	const struct profile *profile = selection->profile;
	g_autofree bool *taken = g_new(bool, profile->entries->len);

	for (uint32_t i = 0; i < profile->entries->len; i++) {
		taken[i] = takes_entry(selection, filter, profile_entry(profile, i));
		if (taken[i])
			g_array_append_val(selection->entries, i);
	}
	gather_threads(selection);
	keep_samples(selection, taken);
	if (selection->traces)
		keep_traces(selection->traces->all, taken);
}

struct selection *selection_create(struct replay *replay, const struct filter_options *filters,
				   const struct selection_options *options, GError **error)
{
	scoped(filter) filter = filter_create(filters, error);

	if (!filter)
		return NULL;

	scoped(selection) selection = g_new0(struct selection, 1);
	struct profile_options wanted = {
		.stacks = true,
		.lines = options->details & SELECT_ADDRESSES,
		.hits = options->details & SELECT_HITS,
		.max_stack = options->max_stack,
	};
	GError *failure = NULL;

	selection->replay = replay;
	selection->profile = profile_create(replay->resolver, replay->meta, &wanted);
	selection->start_time = TIME_NEVER;
	selection->entries = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	selection->threads = g_array_new(FALSE, TRUE, sizeof(struct selected_thread));
	g_array_set_clear_func(selection->threads, clear_thread);
	selection->samples = g_array_new(FALSE, FALSE, sizeof(struct timed_sample));
	selection->traces = options->details & SELECT_ADDRESSES ? traces_create() : NULL;
	for (struct replay_item item; replay_next(replay, &item, &failure);) {
		if (item.record.type == PERF_RECORD_SAMPLE)
			add_sample(selection, &item, options->details & SELECT_TIMES);
	}
	if (failure) {
		g_propagate_error(error, failure);
		return NULL;
	}
	if (!choose_event(selection, options->event, error))
		return NULL;
	apply_filter(selection, filter);
	stack_health_warn(selection->profile, replay->machine->notices);
	return g_steal_pointer(&selection);
}

void selection_destroy(struct selection *selection)
{
	profile_destroy(selection->profile);
	g_array_unref(selection->entries);
	g_array_unref(selection->threads);
	g_array_unref(selection->samples);
	g_clear_pointer(&selection->traces, traces_destroy);
	g_free(selection->thread_of_context);
	g_free(selection);
}

static bool is_compilation(const struct selection *selection, const struct code_body *body)
{
	return body->version == 1 && body->origin != ORIGIN_ANONYMOUS && body->tier != TIER_STUB &&
	       body->tier != TIER_INTERPRETED && body->tier != TIER_PREJITTED &&
	       body->start_time > selection->start_time && body->start_time <= selection->end_time;
}

static int earliest_first(const void *left, const void *right)
{
	const struct code_body *const *a = left, *const *b = right;

	return compare_u64((*a)->start_time, (*b)->start_time);
}

GPtrArray *selection_compilations(const struct selection *selection)
{
	const GPtrArray *processes = selection->replay->machine->processes;
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	GPtrArray *found = g_ptr_array_new();

	for (guint i = 0; i < selection->threads->len; i++)
		g_hash_table_add(pids, GINT_TO_POINTER(selection_thread(selection, i)->pid));
	for (guint i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];

		if (!g_hash_table_contains(pids, GINT_TO_POINTER(process->pid)))
			continue;

		g_autoptr(GPtrArray) bodies = timeline_bodies(process->timeline);

		for (guint j = 0; j < bodies->len; j++) {
			if (is_compilation(selection, bodies->pdata[j]))
				g_ptr_array_add(found, bodies->pdata[j]);
		}
	}
	g_ptr_array_sort(found, earliest_first);
	return found;
}

bool selection_counts_time(const struct selection *selection)
{
	const struct perf_event_attr *attr = &selection->event->attr;

	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

uint64_t selection_date(const struct selection *selection)
{
	struct cursor clock = perf_meta_feature(selection->replay->meta, FEATURE_CLOCK_DATA);

	cursor_u64(&clock);

	uint64_t wall = cursor_u64(&clock), then = cursor_u64(&clock);

	return wall ? wall + selection->start_time - then : 0;
}
