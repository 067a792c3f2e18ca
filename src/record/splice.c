#include "record/splice.h"

struct splice {
	const struct sample_walk *walk;
	const struct native_stack *native;
	struct unwound *result;
	size_t next_native;
	size_t next_walked;
};

static void add(struct splice *splice, struct stack_frame frame)
{
	struct unwound *result = splice->result;

	if (result->count < MOST_UNWOUND - 1)
		result->frames[result->count++] = frame;
	else
		result->end = STACK_CUT_DEPTH;
}

static void add_native_until(struct splice *splice, size_t end)
{
	while (splice->next_native < end)
		add(splice, splice->native->unwound->frames[splice->next_native++]);
}

static void add_walked_until(struct splice *splice, size_t end)
{
	while (splice->next_walked < end)
		add(splice, frame_of_walked(&splice->walk->stack->frames[splice->next_walked++]));
}

/* The first native frame from an index on that is in the loop's code; or their count. */
static size_t find_loop(const struct splice *splice, size_t index)
{
	const struct unwound *unwound = splice->native->unwound;

	while (index < unwound->count &&
	       !loop_code_has(&splice->walk->loop, unwound->frames[index].identity))
		index++;
	return index;
}

/* The same for the one that holds an address of the stack. */
static size_t find_anchor(const struct splice *splice, uint64_t anchor)
{
	const uint64_t *pointers = splice->native->stack_pointers;
	size_t count = splice->native->unwound->count;

	for (size_t i = splice->next_native; i + 1 < count; i++) {
		if (pointers[i] && pointers[i] <= anchor && anchor < pointers[i + 1])
			return i;
	}
	return count;
}

/*
 * Without anchors, calls of the loop and groups of frames are paired by their order. The innermost
 * call may have none, just as it begins or ends. Gives false where the counts do not agree.
 */
static bool pair_by_order(struct splice *splice)
{
	const struct unwound *unwound = splice->native->unwound;
	const struct sent_stack *stack = splice->walk->stack;
	size_t first = find_loop(splice, 0), calls = 0, groups = 0;

	for (size_t i = first; i < unwound->count; i = find_loop(splice, i + 1))
		calls++;
	for (size_t i = 0; i < stack->count; i++)
		groups += stack->frames[i].anchor != 0;
	if (stack->state != WALK_WHOLE)
		return false;
	if (calls != groups + 1 || unwound->end != STACK_WHOLE)
		return calls == groups;
	add_native_until(splice, first + 1);
	return true;
}

/* Generated code that calls the loop is a trampoline, which stands for the same function. */
static void skip_trampoline(struct splice *splice)
{
	const struct unwound *unwound = splice->native->unwound;
	const struct mapping *mapping =
		splice->next_native < unwound->count
			? address_space_find(splice->native->space,
					     unwound->frames[splice->next_native].identity)
			: NULL;

	splice->next_native += mapping && mapping->anonymous;
}

static void place_groups(struct splice *splice)
{
	const struct sent_stack *stack = splice->walk->stack;
	bool has_anchors = splice->native->stack_pointers && !stack->anchors_are_wrong &&
			   stack->frames[0].anchor != ANCHOR_UNKNOWN;

	if (!has_anchors && !pair_by_order(splice))
		return;
	for (size_t i = 0; i < stack->count; i++) {
		if (!stack->frames[i].anchor)
			continue;

		size_t call = has_anchors ? find_anchor(splice, stack->frames[i].anchor)
					  : find_loop(splice, splice->next_native);

		if (call == splice->native->unwound->count)
			return;
		add_native_until(splice, call);
		add_walked_until(splice, i + 1);
		splice->next_native++;
		skip_trampoline(splice);
	}
}

void splice_frames(const struct sample_walk *walk, const struct native_stack *native,
		   struct unwound *result)
{
	const struct unwound *unwound = native->unwound;
	struct splice splice = { walk, native, result };

	result->count = 0;
	result->end = unwound->end;
	place_groups(&splice);

	size_t call = find_loop(&splice, splice.next_native);

	/* A whole stack with no call of the loop left is another one than those frames are on. */
	if (splice.next_walked == walk->stack->count ||
	    (call == unwound->count && unwound->end == STACK_WHOLE)) {
		add_native_until(&splice, unwound->count);
	} else {
		add_native_until(&splice, call);
		add_walked_until(&splice, walk->stack->count);
	}
	if (walk->stack->state != WALK_WHOLE)
		result->end = STACK_CUT_DEPTH;
	else if (result->end != STACK_CUT_DEPTH &&
		 (splice.next_native < unwound->count || unwound->end != STACK_WHOLE))
		result->end = STACK_CUT_NATIVE;
}
