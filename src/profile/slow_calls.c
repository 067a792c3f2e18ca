#include "profile/slow_calls.h"

#include "base/compare.h"
#include "machine/source_places.h"
#include "runtime/runtime.h"

enum {
	/* From the start of a call: the loading of its arguments, and where it returns to. */
	BYTES_BEFORE = 32,
	BYTES_AFTER = 12,
	DEEPEST_CALLER = 8,
};

struct slow_calls {
	uint32_t origins; /* of the last process, whose helpers come next */
	const struct slow_helpers *helpers;
	const char *title;
	struct intmap verdicts; /* by a symbol's address: 1, and 2 more if it is a slow helper's */
	GArray *all;
	struct intmap index; /* by a hash: the position in `all`, from 1 */
	struct stack stack;
};

struct slow_calls *slow_calls_create(void)
{
	struct slow_calls *calls = g_new0(struct slow_calls, 1);

	calls->all = g_array_new(FALSE, FALSE, sizeof(struct slow_call));
	calls->stack.limit = DEEPEST_CALLER;
	return calls;
}

void slow_calls_destroy(struct slow_calls *calls)
{
	intmap_deinit(&calls->verdicts);
	intmap_deinit(&calls->index);
	stack_deinit(&calls->stack);
	g_array_unref(calls->all);
	g_free(calls);
}

static bool has_slow_helpers(struct slow_calls *calls, const struct process *process)
{
	uint32_t origins = timeline_origins(process->timeline);

	if (origins == calls->origins)
		return calls->helpers;
	calls->origins = origins;
	calls->helpers = NULL;
	for (; origins && !calls->helpers; origins &= origins - 1)
		calls->helpers = runtime_of_origin(__builtin_ctz(origins))->slow_helpers;
	return calls->helpers;
}

static bool is_slow(struct slow_calls *calls, const char *symbol)
{
	struct intmap_slot *slot = intmap_claim(&calls->verdicts, (uintptr_t)symbol);

	if (!slot->value)
		slot->value = 1 + 2 * calls->helpers->has(symbol);
	return slot->value > 1;
}

/* `offset` is within the call in the caller's host. */
static void count(struct profile *profile, struct slow_call call, uint32_t offset)
{
	struct slow_calls *calls = profile->slow_calls;
	uint64_t key = hash_u64(hash_u64(pair_key(call.context, offset)) + (uintptr_t)call.caller) +
		       (uintptr_t)call.helper;
	struct intmap_slot *slot = intmap_claim(&calls->index, key);
	struct source_chain chain;

	if (slot->value) {
		weight_add(&g_array_index(calls->all, struct slow_call, slot->value - 1).weight,
			   call.weight);
		return;
	}
	if (call.caller && offset != NO_POSITION &&
	    routine_source(profile->resolver, call.caller->host, offset, true, &chain)) {
		size_t place =
			profile->resolver->machine->dsos.options.no_inline ? chain.count - 1 : 0;

		call.line = chain.places[place].line;
		call.file = call.line ? chain.places[place].file : NULL;
	}
	calls->title = calls->helpers->title;
	slot->value = g_array_append_val(calls->all, call)->len;
}

static bool is_program(const struct code_body *body)
{
	return body && body->tier != TIER_STUB &&
	       (body->tier != TIER_INTERPRETED || body->kind == FRAME_INTERPRETED);
}

/* Code without a name may be the true caller, so the search ends at it. */
static void count_inside(struct profile *profile, const struct perf_sample *sample,
			 const struct thread *thread, struct slow_call call)
{
	struct stack *stack = &profile->slow_calls->stack;
	uint32_t offset = 0;

	stack_resolve(stack, profile->resolver, sample, thread);
	for (size_t i = 0; !call.caller && i < stack->count; i++) {
		const struct frame *frame = &stack->frames[i];
		const struct code_body *body = frame->routine->body;

		if (!routine_is_named(frame->routine) || (body && body->origin == ORIGIN_ANONYMOUS))
			break;
		if (!is_program(body))
			continue;
		call.caller = frame->routine;
		offset = body->kind == FRAME_INTERPRETED ? frame->offset ?: NO_POSITION
							 : frame->offset - !stack->unwound;
	}
	count(profile, call, offset);
}

static const struct code_remark *slow_call_near(struct slow_calls *calls, struct frame frame,
						uint32_t ahead, uint32_t reach)
{
	const struct code_remark *remark =
		body_remark_before(frame.routine->body, frame.ip + ahead);

	return remark && remark->kind == REMARK_CALLEE &&
			       frame.offset + ahead - remark->offset <= reach &&
			       is_slow(calls, remark->text)
		       ? remark
		       : NULL;
}

static void count_beside(struct profile *profile, struct frame frame, struct slow_call call)
{
	const struct code_remark *remark =
		slow_call_near(profile->slow_calls, frame, 0, BYTES_AFTER)
			?: slow_call_near(profile->slow_calls, frame, BYTES_BEFORE, BYTES_BEFORE);

	if (!remark)
		return;
	call.caller = routine_part_at(profile->resolver, frame.routine->host, remark->offset);
	call.helper = remark->text;
	call.is_beside = true;
	count(profile, call, remark->offset);
}

/* Baseline code calls a helper whether that will be slow or not, so its calls show nothing. */
void slow_calls_add(struct profile *profile, const struct perf_sample *sample,
		    const struct thread *thread, const struct leaf *leaf)
{
	if (!has_slow_helpers(profile->slow_calls, thread->process))
		return;

	struct frame frame = resolver_inner_frame(profile->resolver, thread->process, sample->ip,
						  sample->time, false);
	const struct routine *routine = frame.routine;
	struct slow_call call = { .context = leaf->context, .weight = leaf->weight };

	if (is_program(routine->body)) {
		if (routine->body->tier != TIER_BASELINE && !sample->chain_length &&
		    !sample_has_stack_copy(sample))
			count_beside(profile, frame, call);
	} else if (routine_is_named(routine)) {
		call.helper = routine->body ? routine->body->symbol : routine->symbol->name;
		if (is_slow(profile->slow_calls, call.helper))
			count_inside(profile, sample, thread, call);
	}
}

bool slow_calls_were_seen(const struct slow_calls *calls)
{
	return calls->all->len;
}

static int compare_sites(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;

	return strcmp(routine_function(a->caller), routine_function(b->caller))
		       ?: g_strcmp0(a->file, b->file)
		       ?: compare_u64(a->line, b->line);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;

	return compare_u64(b->weight.period, a->weight.period) ?: compare_sites(a, b);
}

/* The compilations of a function add up. The sort is stable, so the heaviest names the helper. */
static void merge_sites(GArray *callers)
{
	struct slow_call *all = (struct slow_call *)callers->data;
	guint kept = 0;

	g_array_sort(callers, heaviest_first);
	g_array_sort(callers, compare_sites);
	for (guint i = 0; i < callers->len; i++) {
		if (kept && compare_sites(&all[kept - 1], &all[i]) == 0)
			weight_add(&all[kept - 1].weight, all[i].weight);
		else
			all[kept++] = all[i];
	}
	g_array_sort(g_array_set_size(callers, kept), heaviest_first);
}

struct slow_summary slow_calls_summary(const struct profile *profile,
				       const uint32_t *context_classes)
{
	const GArray *all = profile->slow_calls->all;
	struct slow_summary summary = { profile->slow_calls->title,
					.callers = g_array_new(FALSE, FALSE,
							       sizeof(struct slow_call)) };

	for (guint i = 0; i < all->len; i++) {
		const struct slow_call *call = &g_array_index(all, struct slow_call, i);

		if (context_classes[call->context] == UINT32_MAX)
			continue;
		if (!call->is_beside)
			weight_add(&summary.weight, call->weight);
		if (call->caller) {
			summary.is_measured |= !call->is_beside;
			g_array_append_vals(summary.callers, call, 1);
		}
	}
	merge_sites(summary.callers);
	return summary;
}
