#include "runtime/dotnet/delegate_code.h"

#include "base/intmap.h"

#include <Zydis/Zydis.h>

enum {
	/* The offsets of a delegate's fields: its object, and the address of its code. */
	DELEGATE_OBJECT = 0x8,
	DELEGATE_TARGET = 0x18,

	REGISTERS = 16,
	MOST_GUARDS = 64,
	LONGEST_CALL = 16, /* in instructions, like the next two */
	LONGEST_INLINED = 1024,
	MOST_COMPARED = 6,
	ENTRY_STUB_SIZE = 24,
};

struct instruction {
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint32_t offset;
	uint32_t next;
};

static bool decode(struct cursor code, uint32_t offset, struct instruction *instruction)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!cursor_bytes(&code, offset) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.at, cursor_remaining(&code),
						 &instruction->decoded, instruction->operands)))
		return false;
	instruction->offset = offset;
	instruction->next = offset + instruction->decoded.length;
	return true;
}

static bool is(const struct instruction *instruction, ZydisMnemonic mnemonic)
{
	return instruction->decoded.mnemonic == mnemonic;
}

static uint32_t branch_target(const struct instruction *instruction)
{
	return instruction->next + (uint32_t)instruction->decoded.raw.imm[0].value.s;
}

static bool is_field(const ZydisDecodedOperand *operand, int64_t offset)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.index &&
	       operand->mem.disp.value == offset;
}

/* The number of a 64-bit general register, or REGISTERS for any other operand. */
static unsigned register_number(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
			       ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_GPR64
		       ? (unsigned)ZydisRegisterGetId(operand->reg.value)
		       : REGISTERS;
}

/* Gives whether the code at an offset calls a delegate, and sets where it goes on after that. */
static bool find_join(struct cursor body, uint32_t offset, uint32_t *join)
{
	struct instruction step = { .next = offset };
	bool has_object = false, has_called = false;

	for (int i = 0; i < LONGEST_CALL && decode(body, step.next, &step); i++) {
		bool is_direct = step.decoded.raw.imm[0].is_relative;

		if (has_called && step.decoded.meta.category != ZYDIS_CATEGORY_DATAXFER) {
			*join = is(&step, ZYDIS_MNEMONIC_JMP) && is_direct ? branch_target(&step)
									   : step.offset;
			return true;
		}
		has_object |= is(&step, ZYDIS_MNEMONIC_MOV) &&
			      is_field(&step.operands[1], DELEGATE_OBJECT);
		if (step.decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE)
			continue;
		if (!has_object || is_direct ||
		    !(is_field(&step.operands[0], DELEGATE_TARGET) ||
		      register_number(&step.operands[0]) < REGISTERS))
			return false;
		has_called = true;
	}
	*join = step.next;
	return has_called;
}

static uint32_t end_of_inlined(struct cursor body, uint32_t start, uint32_t join, uint32_t other)
{
	struct instruction step = { .next = start };

	for (int i = 0; i < LONGEST_INLINED && step.next != join && step.next != other; i++) {
		if (!decode(body, step.next, &step))
			break;
		if (is(&step, ZYDIS_MNEMONIC_JMP) || is(&step, ZYDIS_MNEMONIC_RET) ||
		    is(&step, ZYDIS_MNEMONIC_INT3))
			return step.offset;
	}
	return step.next;
}

/* `test` is a comparison. The guard's entry is left to the caller. */
static bool read_guard(struct cursor body, const struct instruction *test, struct guard *guard)
{
	struct instruction branch;
	uint32_t join;

	if (!decode(body, test->next, &branch) ||
	    !(is(&branch, ZYDIS_MNEMONIC_JZ) || is(&branch, ZYDIS_MNEMONIC_JNZ)))
		return false;

	bool jumps_if_expected = is(&branch, ZYDIS_MNEMONIC_JZ);
	uint32_t expected = jumps_if_expected ? branch_target(&branch) : branch.next;
	uint32_t other = jumps_if_expected ? branch.next : branch_target(&branch);

	if (expected >= cursor_remaining(&body) || !find_join(body, other, &join))
		return false;
	guard->offset = test->offset;
	guard->join = join;
	guard->inlined =
		(struct code_range){ expected, end_of_inlined(body, expected, join, other) };
	return true;
}

GArray *delegate_code_guards(struct cursor body)
{
	GArray *guards = g_array_new(FALSE, FALSE, sizeof(struct guard));
	/* The last constant that each register got. It may have been loaded before a loop. */
	uint64_t constants[REGISTERS + 1] = { 0 };
	struct intmap tested_ahead = { 0 };

	for (struct instruction step = { 0 };
	     guards->len < MOST_GUARDS && decode(body, step.next, &step);) {
		const ZydisDecodedOperand *first = &step.operands[0], *second = &step.operands[1];

		if (is(&step, ZYDIS_MNEMONIC_MOV) && register_number(first) < REGISTERS)
			constants[register_number(first)] =
				second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? second->imm.value.u
									     : 0;
		if (!is(&step, ZYDIS_MNEMONIC_CMP))
			continue;

		struct guard guard = { .entry = constants[register_number(second)] };

		if (!guard.entry ||
		    !(is_field(first, DELEGATE_TARGET) || register_number(first) < REGISTERS))
			continue;
		if (read_guard(body, &step, &guard))
			g_array_append_val(guards, guard);
		else
			intmap_claim(&tested_ahead, guard.entry)->value = true;
	}
	for (guint i = 0; i < guards->len; i++) {
		struct guard *guard = &g_array_index(guards, struct guard, i);

		guard->is_tested_ahead = intmap_get(&tested_ahead, guard->entry);
	}
	intmap_deinit(&tested_ahead);
	return guards;
}

/* One of the stub's first two instructions loads the method's id, for the compiler's use. */
uint64_t delegate_code_method(struct remote_reader *reader, uint64_t entry)
{
	uint8_t stub[ENTRY_STUB_SIZE];
	struct cursor code = cursor_over(stub, remote_read_some(reader, entry, stub, sizeof(stub)));
	struct instruction step = { 0 };

	for (int i = 0; i < 2 && decode(code, step.next, &step); i++) {
		const ZydisDecodedOperand *from = &step.operands[1];

		if (is(&step, ZYDIS_MNEMONIC_MOV) && from->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    from->mem.base == ZYDIS_REGISTER_RIP)
			return remote_word(reader,
					   entry + step.next + (uint64_t)from->mem.disp.value);
	}
	return 0;
}

struct operation {
	ZydisMnemonic mnemonic;
	uint32_t offset;
};

/* Moves and jumps are left out, since they depend on the choice of registers and on the layout. */
static GArray *operations_in(struct cursor body, struct code_range range)
{
	GArray *operations = g_array_new(FALSE, FALSE, sizeof(struct operation));
	struct instruction step = { .next = range.start };

	for (int i = 0;
	     i < LONGEST_INLINED && step.next < range.end && decode(body, step.next, &step); i++) {
		ZydisInstructionCategory category = step.decoded.meta.category;
		struct operation operation = { step.decoded.mnemonic, step.offset };

		if (category != ZYDIS_CATEGORY_DATAXFER && category != ZYDIS_CATEGORY_COND_BR &&
		    category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_NOP &&
		    category != ZYDIS_CATEGORY_WIDENOP)
			g_array_append_val(operations, operation);
	}
	return operations;
}

struct code_range delegate_code_find_copy(struct cursor body, struct code_range original,
					  struct code_range within, unsigned fewest)
{
	g_autoptr(GArray) wanted = operations_in(body, original);
	g_autoptr(GArray) found = operations_in(body, within);
	const struct operation *model = (void *)wanted->data, *all = (void *)found->data;
	guint compared = MIN(wanted->len, MOST_COMPARED);

	for (guint first = 0; compared >= fewest && first + compared <= found->len; first++) {
		guint same = 0;

		while (same < compared && all[first + same].mnemonic == model[same].mnemonic)
			same++;
		/* A sample tends to fall just after a slow instruction, so the moves there count
		 * too. */
		if (same == compared)
			return (struct code_range){ all[first].offset,
						    first + wanted->len < found->len
							    ? all[first + wanted->len].offset
							    : within.end };
	}
	return (struct code_range){ 0 };
}
