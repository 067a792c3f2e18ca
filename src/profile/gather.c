#include "profile/gather.h"

#include "machine/kernel_symbols.h"
#include "profile/stack_health.h"

enum {
	BATCH_SIZE = 64,
	EARLY_SAMPLES = 8192,
};

struct early_leaf {
	struct leaf leaf;
	struct mapping mapping;
};

/* Samples that are still to be added. Those without stacks are not even looked up yet. */
struct batch {
	struct profile *profile;
	bool kernel_is_wanted;
	size_t count;
	struct leaf leaves[BATCH_SIZE];
	struct process *processes[BATCH_SIZE];
	uint64_t samples;
	GArray *early;
};

static void add_batch(void *context)
{
	struct batch *batch = context;

	for (size_t i = 0; i < batch->count; i++) {
		struct leaf *leaf = &batch->leaves[i];

		if (!leaf->frame.routine)
			leaf->frame =
				resolver_inner_frame(batch->profile->resolver, batch->processes[i],
						     leaf->frame.ip, leaf->time, false);
		prefetch(leaf->frame.routine);
	}
	profile_add_leaves(batch->profile, batch->leaves, batch->count);
	batch->count = 0;
}

/* A runtime's symbols are still being loaded, and its map or jitdump can be read meanwhile. */
static bool keep_early(struct batch *batch, const struct leaf *leaf, const struct process *process)
{
	if (batch->samples > EARLY_SAMPLES || !timeline_is_empty(process->timeline))
		return false;

	const struct mapping *mapping = address_space_find(&process->space, leaf->frame.ip);

	if (!mapping || mapping->anonymous || mapping->dso->kind != DSO_FILE)
		return false;
	g_array_append_val(batch->early, ((struct early_leaf){ *leaf, *mapping }));
	return true;
}

static void add_early(struct batch *batch)
{
	for (guint i = 0; i < batch->early->len; i++) {
		struct early_leaf *early = &g_array_index(batch->early, struct early_leaf, i);

		early->leaf.frame = resolver_file_frame(batch->profile->resolver, &early->mapping,
							early->leaf.frame.ip);
		profile_add_leaves(batch->profile, &early->leaf, 1);
	}
}

/* The kernel is slow to list its symbols, but its own code stays put and can be named later. */
static bool can_wait(const struct batch *batch, const struct leaf *leaf)
{
	struct machine *machine = batch->profile->resolver->machine;

	if (!machine->lacks_notes || batch->profile->options.lines ||
	    !resolver_is_in_kernel_image(batch->profile->resolver, leaf->frame.ip, leaf->time))
		return false;
	if (batch->kernel_is_wanted)
		kernel_symbols_load_ahead(machine->kernel_symbols);
	return true;
}

static void set_aside(struct profile *profile, const struct leaf *leaf)
{
	GArray *leaves = profile->kernel_leaves;

	for (uint64_t key = leaf->frame.ip + hash_u64(leaf->context);; key++) {
		struct intmap_slot *slot = intmap_claim(&profile->kernel_index, key);

		if (!slot->value) {
			slot->value = g_array_append_vals(leaves, leaf, 1)->len;
			return;
		}

		struct leaf *known = &g_array_index(leaves, struct leaf, slot->value - 1);

		if (known->frame.ip == leaf->frame.ip && known->context == leaf->context) {
			weight_add(&known->weight, leaf->weight);
			return;
		}
	}
}

static void add_to_batch(struct batch *batch, const struct perf_sample *sample,
			 const struct thread *thread)
{
	struct profile *profile = batch->profile;
	struct process *process = sample_process(profile->resolver, sample, thread);
	struct leaf *leaf = &batch->leaves[batch->count];

	*leaf = profile_count(profile, sample, thread, (struct weight){ 1, sample->period });
	batch->samples++;
	if (profile->options.stacks) {
		profile_take_stack(profile, leaf, sample, thread);
	} else if (!process) {
		leaf->frame = resolver_foreign_frame(profile->resolver, sample->ip);
	} else if (process != thread->process && can_wait(batch, leaf)) {
		set_aside(profile, leaf);
		return;
	} else if (process == thread->process && keep_early(batch, leaf, process)) {
		return;
	} else {
		prefetch(resolver_slot(profile->resolver, process, sample->ip, false));
	}
	batch->processes[batch->count++] = process;
	/* A lookup may read a map from disk, which keep_early() must see at once. */
	if (batch->count == BATCH_SIZE || batch->samples <= EARLY_SAMPLES)
		add_batch(batch);
}

static struct profile *gather(struct replay *replay, const struct profile_options *options,
			      bool kernel_is_wanted, GError **error)
{
	scoped(profile) profile = profile_create(replay->resolver, replay->meta, options);
	g_autoptr(GArray) early = g_array_new(FALSE, FALSE, sizeof(struct early_leaf));
	struct batch batch = { profile, kernel_is_wanted, .early = early };
	GError *failure = NULL;

	/* perf lists the kernel's build id only if it was sampled. */
	if (options->stacks && replay->machine->lacks_notes &&
	    dso_set_get(&replay->machine->dsos, KERNEL_DSO_PATH, NULL)->build_id.size)
		kernel_symbols_load_ahead(replay->machine->kernel_symbols);
	replay->watcher = (struct replay_watcher){ add_batch, &batch };
	for (struct replay_item item; replay_next(replay, &item, &failure);) {
		if (item.record.type == PERF_RECORD_SAMPLE)
			add_to_batch(&batch, &item.sample, item.thread);
	}
	replay->watcher = (struct replay_watcher){ 0 };
	add_batch(&batch);
	add_early(&batch);
	if (failure) {
		g_propagate_error(error, failure);
		return NULL;
	}
	if (kernel_is_wanted)
		profile_name_kernel(profile);
	stack_health_warn(profile, replay->machine->notices);
	return g_steal_pointer(&profile);
}

struct profile *profile_of_replay(struct replay *replay, const struct profile_options *options,
				  GError **error)
{
	return gather(replay, options, true, error);
}

struct profile *profile_of_user_space(struct replay *replay, const struct profile_options *options,
				      GError **error)
{
	return gather(replay, options, false, error);
}

void profile_name_kernel(struct profile *profile)
{
	struct resolver *resolver = profile->resolver;

	for (guint i = 0; i < profile->kernel_leaves->len; i++) {
		struct leaf *leaf = &g_array_index(profile->kernel_leaves, struct leaf, i);
		struct frame_slot slot = resolver_look_up(resolver, &resolver->machine->kernel,
							  leaf->frame.ip, leaf->time, false);

		leaf->frame.routine = slot.routine;
		leaf->frame.offset = slot.offset;
		profile_add_leaves(profile, leaf, 1);
	}
	g_array_set_size(profile->kernel_leaves, 0);
	intmap_deinit(&profile->kernel_index);
}
