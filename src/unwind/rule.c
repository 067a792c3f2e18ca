#include "unwind/rule.h"

#include <dwarf.h>
#include <glib.h>

enum {
	DEEPEST_EXPRESSION = 16,
	/* An address further above the copy than this is no part of the same stack. */
	LARGEST_FRAME = 1 << 20,
};

struct evaluation {
	const struct registers *frame;
	const struct registers *caller;
	struct stack_copy *stack;
	uint64_t values[DEEPEST_EXPRESSION];
	size_t depth;
};

struct rule *rule_create(struct arena *arena, enum rule_kind kind,
			 const struct recovery *recoveries, size_t count,
			 const struct rule *fallback)
{
	struct rule *rule = arena_alloc(arena, sizeof(*rule) + count * sizeof(*recoveries));

	*rule = (struct rule){ .kind = kind, .count = (uint32_t)count, .fallback = fallback };
	for (size_t i = 0; i < count; i++)
		rule->recoveries[i] = recoveries[i];
	return rule;
}

bool stack_copy_load(struct stack_copy *stack, uint64_t address, uint64_t *value)
{
	struct cursor cur = stack->bytes;
	uint64_t offset = address - stack->address, size = cursor_remaining(&cur);

	if (offset > size || size - offset < stack->word_size) {
		stack->exceeded |= offset < size + LARGEST_FRAME;
		return false;
	}
	cur.at += offset;
	*value = stack->word_size == 8 ? cursor_u64(&cur) : cursor_u32(&cur);
	return true;
}

static bool read_register(const struct registers *frame, const struct registers *caller,
			  unsigned number, uint64_t *value)
{
	const struct registers *from = number == REGISTER_CFA ? caller : frame;

	if (!(from->known & register_bit(number)))
		return false;
	*value = from->values[number];
	return true;
}

static bool push(struct evaluation *state, uint64_t value)
{
	if (state->depth == DEEPEST_EXPRESSION)
		return false;
	state->values[state->depth++] = value;
	return true;
}

static bool push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
	uint64_t value;

	return read_register(state->frame, state->caller, MIN(number, REGISTER_COUNT), &value) &&
	       push(state, value + offset);
}

static bool combine(uint8_t operation, uint64_t *a, uint64_t b)
{
	switch (operation) {
	case DW_OP_plus:
		*a += b;
		return true;
	case DW_OP_minus:
		*a -= b;
		return true;
	case DW_OP_mul:
		*a *= b;
		return true;
	case DW_OP_and:
		*a &= b;
		return true;
	case DW_OP_shl:
		*a <<= b & 63;
		return true;
	case DW_OP_ge:
		*a = (int64_t)*a >= (int64_t)b;
		return true;
	default:
		return false;
	}
}

/* Only what PLTs, signal frames and code that realigns its stack use. */
static bool operate(struct evaluation *state, const Dwarf_Op *operation)
{
	uint64_t *top = state->depth ? &state->values[state->depth - 1] : NULL;

	switch (operation->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(state, operation->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(state, operation->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(state, operation->atom - DW_OP_breg0, operation->number);
	case DW_OP_bregx:
		return push_register(state, operation->number, operation->number2);
	case DW_OP_call_frame_cfa:
		return push_register(state, REGISTER_CFA, 0);
	case DW_OP_deref:
		return top && stack_copy_load(state->stack, *top, top);
	case DW_OP_drop:
		return top && state->depth--;
	case DW_OP_plus_uconst:
		return top && combine(DW_OP_plus, top, operation->number);
	default:
		return state->depth >= 2 &&
		       combine(operation->atom, &state->values[state->depth - 2],
			       state->values[state->depth - 1]) &&
		       state->depth--;
	}
}

static bool evaluate(const struct recovery *recovery, struct evaluation *state, uint64_t *value)
{
	for (size_t i = 0; i < recovery->operation_count; i++) {
		if (!operate(state, &recovery->operations[i]))
			return false;
	}
	if (state->depth)
		*value = state->values[state->depth - 1];
	return state->depth != 0;
}

static void recover(const struct recovery *recovery, const struct registers *frame,
		    struct stack_copy *stack, struct registers *caller)
{
	uint64_t value = 0;
	bool found =
		recovery->operations
			? evaluate(recovery, &(struct evaluation){ frame, caller, stack }, &value)
			: read_register(frame, caller, recovery->base, &value);

	value += (uint64_t)(int64_t)recovery->offset;
	/* In an epilogue a slot may lie below the stack pointer: it has been popped back. */
	if (found && recovery->load && value < stack->address && recovery->target < REGISTER_PC)
		return;
	if (found && (!recovery->load || stack_copy_load(stack, value, &value)))
		register_set(caller, recovery->target, value);
	else
		caller->known &= ~register_bit(recovery->target);
}

bool rule_apply(const struct rule *rule, const struct registers *frame, uint64_t preserved,
		struct stack_copy *stack, struct registers *caller)
{
	const uint64_t needed = register_bit(REGISTER_CFA) | register_bit(REGISTER_PC);

	caller->known = frame->known & preserved;
	for (uint64_t left = caller->known; left; left &= left - 1)
		caller->values[__builtin_ctzll(left)] = frame->values[__builtin_ctzll(left)];
	for (uint32_t i = 0; i < rule->count; i++)
		recover(&rule->recoveries[i], frame, stack, caller);
	return (caller->known & needed) == needed;
}
