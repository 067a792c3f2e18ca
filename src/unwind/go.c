#include "unwind/go.h"

enum {
	WORD = 8,
	/* So many changes of a frame's size are followed in one function. */
	MOST_CHANGES = 1 << 14,
};

/* A place in a function. */
struct place {
	int64_t frame_size; /* the bytes below the return address */
	bool follows_first_growth;
};

/*
 * The table has pairs: a change of the size, from -1 on and in zigzag form, and a length of code.
 */
static bool find_place(struct cursor sizes, uint64_t offset, struct place *place)
{
	bool has_grown = false;
	uint64_t start = 0;

	place->frame_size = -1;
	for (int i = 0; i < MOST_CHANGES; i++) {
		uint64_t change = cursor_varint(&sizes), length = cursor_varint(&sizes);

		if (!change || change > UINT32_MAX || sizes.overrun)
			break;
		place->frame_size +=
			change & 1 ? -(int64_t)(change >> 1) - 1 : (int64_t)(change >> 1);
		if (offset - start < length) {
			place->follows_first_growth = !has_grown && offset == start;
			return place->frame_size >= 0 && place->frame_size < INT32_MAX / 2;
		}
		has_grown |= place->frame_size > 0;
		start += length;
	}
	return false;
}

/* These begin a thread, or leave a goroutine for good before they call anything. */
static bool has_no_caller(const struct go_function *function)
{
	static const char *const names[] = { "runtime.clone", "runtime.mcall", "runtime.morestack",
					     NULL };

	return g_strv_contains(names, function->name);
}

static const struct rule *by_frame_pointer(struct arena *arena, const struct place *place)
{
	const uint8_t fp = processor_x86_64.fp;
	const struct recovery recoveries[] = { { REGISTER_CFA, fp, .offset = 2 * WORD },
					       { REGISTER_PC, fp, true, .offset = WORD },
					       { fp, fp, true } };
	struct rule *rule =
		rule_create(arena, RULE_CERTAIN, recoveries, G_N_ELEMENTS(recoveries), NULL);

	rule->skips_caller = !place->frame_size;
	return rule;
}

/*
 * A function that has a frame keeps its caller's frame pointer at the top, and points its own there
 * before it calls anything. That is also the way back from the stack of the scheduler. A few of the
 * runtime's functions have no frame, so there the frame pointer is already their caller's.
 */
const struct rule *go_rule(const struct go_function *function, uint64_t address, bool interrupted,
			   struct arena *arena)
{
	const uint8_t sp = processor_x86_64.sp;
	struct place place;

	if (function->is_outermost || has_no_caller(function))
		return rule_create(arena, RULE_OUTERMOST, NULL, 0, NULL);
	if (!find_place(function->frame_sizes, address - !interrupted - function->start, &place))
		return NULL;
	if ((function->switches_stacks && address != function->start) ||
	    (place.frame_size && !interrupted))
		return by_frame_pointer(arena, &place);

	int32_t size = (int32_t)place.frame_size;
	const struct recovery recoveries[] = {
		{ REGISTER_CFA, sp, .offset = size + WORD },
		{ REGISTER_PC, sp, true, .offset = size },
		{ processor_x86_64.fp, sp, true, .offset = size - WORD },
	};

	return rule_create(arena, RULE_CERTAIN, recoveries,
			   size && !place.follows_first_growth ? 3 : 2,
			   size || interrupted ? NULL : by_frame_pointer(arena, &place));
}
