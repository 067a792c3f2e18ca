#include "profile/profile.h"

#include "profile/stack_health.h"

/*
 * The indexes map a hash to a position plus one. Where two things share a hash, the second takes
 * the next key, so each lookup is a loop that nearly always ends at once.
 */

struct profile *profile_create(struct resolver *resolver, const struct perf_meta *meta,
			       const struct profile_options *options)
{
	struct profile *profile = g_new0(struct profile, 1);
	const uint32_t end = STACK_END;

	profile->resolver = resolver;
	profile->meta = meta;
	profile->options = *options;
	profile->totals = g_new0(struct weight, meta->event_count);
	profile->contexts = g_array_new(FALSE, FALSE, sizeof(struct profile_context));
	profile->entries = g_array_new(FALSE, FALSE, sizeof(struct profile_entry));
	profile->frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	profile->hits = g_array_new(FALSE, FALSE, sizeof(struct hit));
	profile->ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	profile->stack.limit = options->max_stack;
	resolver_set_detail(
		resolver,
		(options->stacks && !options->no_native_inlines ? DETAIL_NATIVE_INLINES : 0) |
			(options->lines ? DETAIL_LINES : 0));
	g_array_append_val(profile->frames, end);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	g_array_unref(profile->contexts);
	g_array_unref(profile->entries);
	g_array_unref(profile->frames);
	g_array_unref(profile->hits);
	g_array_unref(profile->ids);
	intmap_deinit(&profile->context_index);
	intmap_deinit(&profile->entry_index);
	intmap_deinit(&profile->hit_index);
	stack_deinit(&profile->stack);
	g_free(profile->totals);
	g_free(profile);
}

static bool same_context(const struct profile_context *a, const struct profile_context *b)
{
	return a->tid == b->tid && a->comm == b->comm && a->event == b->event && a->cpu == b->cpu &&
	       a->pid == b->pid;
}

static uint32_t find_context(struct profile *profile, const struct profile_context *context)
{
	if (profile->contexts->len &&
	    same_context(profile_context(profile, profile->last_context), context))
		return profile->last_context;

	uint64_t key = hash_u64(pair_key(context->event, (uint32_t)context->cpu)) +
		       hash_u64((uintptr_t)context->comm) + (uint64_t)context->tid;

	for (;; key++) {
		struct intmap_slot *slot = intmap_claim(&profile->context_index, key);

		if (!slot->value)
			slot->value = g_array_append_vals(profile->contexts, context, 1)->len;
		profile->last_context = (uint32_t)slot->value - 1;
		if (same_context(profile_context(profile, profile->last_context), context))
			return profile->last_context;
	}
}

static uint32_t add_entry(struct profile *profile, uint32_t context, const uint32_t *ids,
			  uint32_t depth)
{
	struct profile_entry entry = { context, depth, profile->frames->len };
	const uint32_t end = STACK_END;

	g_array_append_vals(profile->frames, ids, depth);
	g_array_append_val(profile->frames, end);
	return g_array_append_val(profile->entries, entry)->len;
}

static uint32_t find_entry(struct profile *profile, uint32_t context, const uint32_t *ids,
			   uint32_t depth)
{
	uint64_t key = pair_key(context, ids[0]);

	for (uint32_t i = 1; i < depth; i++)
		key = ((key << 23 | key >> 41) + ids[i] + 1) * 0x9e3779b97f4a7c15;
	for (;; key++) {
		struct intmap_slot *slot = intmap_claim(&profile->entry_index, key);

		if (!slot->value)
			slot->value = add_entry(profile, context, ids, depth);

		const struct profile_entry *entry =
			profile_entry(profile, (uint32_t)slot->value - 1);

		/* Without stacks, the key is the whole entry. */
		if (!profile->options.stacks ||
		    (entry->context == context && entry->depth == depth &&
		     memcmp(profile_stack(profile, entry), ids, depth * sizeof(*ids)) == 0))
			return (uint32_t)slot->value - 1;
	}
}

static uint32_t find_entry_with_stack(struct profile *profile, uint32_t context,
				      const struct routine *leaf)
{
	const struct stack *stack = &profile->stack;
	uint32_t depth = 0;

	if (profile->ids->len < stack->count + MOST_INLINED)
		g_array_set_size(profile->ids, (guint)stack->count + MOST_INLINED);

	uint32_t *ids = (uint32_t *)profile->ids->data;

	if (!stack->count || stack->frames[0].routine->host != leaf->host) {
		for (; leaf; leaf = leaf->outer)
			ids[depth++] = leaf->id;
	}
	for (size_t i = 0; i < stack->count; i++)
		ids[depth++] = stack->frames[i].routine->id;
	return find_entry(profile, context, ids, depth);
}

static void add_hit(struct profile *profile, const struct hit *hit)
{
	for (uint64_t key = pair_key(hit->routine, hit->offset) + hash_u64(hit->context);; key++) {
		struct intmap_slot *slot = intmap_claim(&profile->hit_index, key);

		if (!slot->value) {
			slot->value = g_array_append_vals(profile->hits, hit, 1)->len;
			return;
		}

		struct hit *known = &g_array_index(profile->hits, struct hit, slot->value - 1);

		if (known->routine == hit->routine && known->offset == hit->offset &&
		    known->context == hit->context) {
			weight_add(&known->weight, hit->weight);
			return;
		}
	}
}

uint32_t profile_add_weight(struct profile *profile, const struct perf_sample *sample,
			    const struct thread *thread, struct weight weight)
{
	struct profile_context who = {
		.event = sample->event->index,
		.pid = thread->pid,
		.tid = thread->tid,
		.cpu = profile->options.cpus ? sample->cpu : -1,
		.comm = thread->comm,
	};
	struct frame leaf = sample_inner_leaf(profile->resolver, sample, thread);
	uint32_t context = find_context(profile, &who), index;

	if (profile->options.stacks) {
		stack_resolve(&profile->stack, profile->resolver, sample, thread);
		profile->stack_ends[profile->stack.end] += profile->stack.unwound;
		index = find_entry_with_stack(profile, context, leaf.routine);
	} else {
		index = find_entry(profile, context, &leaf.routine->counted->id, 1);
	}
	weight_add(&g_array_index(profile->entries, struct profile_entry, index).weight, weight);
	weight_add(&profile->totals[who.event], weight);
	if (leaf.routine->body && sample->time < leaf.routine->body->uncertain_until)
		profile->uncertain++;
	if (profile->options.hits)
		add_hit(profile, &(struct hit){ who.event, leaf.routine->host->id, leaf.offset,
						context, weight });
	return index;
}

struct profile *profile_of_replay(struct replay *replay, const struct profile_options *options,
				  GError **error)
{
	scoped(profile) profile = profile_create(replay->resolver, replay->meta, options);
	GError *failure = NULL;

	for (struct replay_item item; replay_next(replay, &item, &failure);) {
		if (item.record.type == PERF_RECORD_SAMPLE)
			profile_add(profile, &item.sample, item.thread);
	}
	if (failure) {
		g_propagate_error(error, failure);
		return NULL;
	}
	stack_health_warn(profile, replay->machine->notices);
	return g_steal_pointer(&profile);
}
