/*
 * Most methods keep a frame pointer, but small ones and stubs do not, and none has it in its
 * prologue or epilogue. Precompiled code and stubs also get their names late, so their start is not
 * known.
 *
 * The compiler moves the stack pointer only in prologues and epilogues, though, or else restores it
 * from the frame pointer. So any way from an instruction to a return shows where the return address
 * lies, and this file looks for a short one.
 */
#include "runtime/dotnet/unwind.h"

#include "base/intmap.h"

#include <Zydis/Zydis.h>
#include <elf.h>

enum {
	WORD = 8,
	WINDOW = 256,
	PAGE = 4096,
	MOST_STEPS = 2000,
	MOST_PATHS = 64,
	LARGEST_FRAME = 1 << 24,
	/* A stub pushes up to this many arguments before it jumps to the runtime. */
	MOST_PUSHED = 2,
};

enum base {
	UNKNOWN,
	FIRST_SP, /* as the registers were where the walk began */
	FIRST_FP,
};

struct value {
	enum base base;
	int64_t offset;
};

struct path {
	uint64_t at;
	struct value sp;
	struct value fp;
	struct value pushed_fp; /* where this path has saved the first frame pointer */
	struct value popped_fp; /* where it has loaded one from that was saved before */
};

enum outcome {
	GOES_ON,
	DEAD_END,
	RETURNS,
	JUMPS_AWAY, /* to another function, which returns in its place */
};

struct search {
	const struct code_locator *locator;
	uint8_t window[WINDOW];
	uint64_t window_start;
	size_t window_size;
	struct intmap branches; /* those that have been passed */
	struct path waiting[MOST_PATHS];
	size_t waiting_count;
};

struct instruction {
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[2];
};

/* The window ends early where the memory does. */
static struct cursor code_at(struct search *search, uint64_t address)
{
	const struct code_locator *locator = search->locator;

	if (address - search->window_start >= search->window_size ||
	    search->window_start + search->window_size - address < ZYDIS_MAX_INSTRUCTION_LENGTH) {
		size_t in_page = MIN(WINDOW, PAGE - address % PAGE);

		search->window_start = address;
		search->window_size =
			locator->read(locator->context, address, search->window, WINDOW) ? WINDOW
			: locator->read(locator->context, address, search->window, in_page)
				? in_page
				: 0;
	}

	size_t skipped = address - search->window_start;

	return cursor_over(search->window + skipped, search->window_size - skipped);
}

static bool decode(struct search *search, uint64_t address, struct instruction *instruction)
{
	struct cursor code = code_at(search, address);
	ZydisDecoder decoder;
	ZydisDecoderContext context;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	memset(instruction->operands, 0, sizeof(instruction->operands));
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
		    &decoder, &context, code.at, cursor_remaining(&code), &instruction->decoded)))
		return false;
	ZydisDecoderDecodeOperands(&decoder, &context, &instruction->decoded, instruction->operands,
				   MIN(instruction->decoded.operand_count_visible, 2));
	return true;
}

static struct value *value_of(struct path *path, ZydisRegister reg)
{
	return reg == ZYDIS_REGISTER_RSP ? &path->sp : reg == ZYDIS_REGISTER_RBP ? &path->fp : NULL;
}

static struct value *register_operand(struct path *path, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? value_of(path, operand->reg.value)
							    : NULL;
}

static bool same_value(struct value a, struct value b)
{
	return a.base == b.base && a.offset == b.offset;
}

static struct value plus(const struct value *value, int64_t offset)
{
	return value ? (struct value){ value->base, value->offset + offset } : (struct value){ 0 };
}

static void follow_data(struct path *path, const struct instruction *instruction)
{
	const ZydisDecodedOperand *from = &instruction->operands[1];
	struct value *to = register_operand(path, instruction->operands);
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (!to || !(instruction->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return;
	if (mnemonic == ZYDIS_MNEMONIC_ADD && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		to->offset += from->imm.value.s;
	else if (mnemonic == ZYDIS_MNEMONIC_SUB && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		to->offset -= from->imm.value.s;
	else if (mnemonic == ZYDIS_MNEMONIC_LEA && !from->mem.index)
		*to = plus(value_of(path, from->mem.base), from->mem.disp.value);
	else
		*to = plus(mnemonic == ZYDIS_MNEMONIC_MOV ? register_operand(path, from) : NULL, 0);
}

static void follow_push(struct path *path, const struct instruction *instruction)
{
	path->sp.offset -= WORD;
	if (register_operand(path, instruction->operands) == &path->fp && !path->popped_fp.base &&
	    same_value(path->fp, (struct value){ FIRST_FP }))
		path->pushed_fp = path->sp;
}

static void follow_pop(struct path *path, const struct instruction *instruction)
{
	if (register_operand(path, instruction->operands) == &path->fp) {
		bool is_own = path->pushed_fp.base && same_value(path->pushed_fp, path->sp);

		path->fp = (struct value){ is_own ? FIRST_FP : UNKNOWN };
		path->popped_fp = is_own ? (struct value){ UNKNOWN } : path->sp;
	}
	path->sp.offset += WORD;
}

/* A jump through a table first adds the method's address to the entry. */
static bool is_switch(const struct search *search, uint64_t address,
		      const struct instruction *instruction)
{
	const struct code_locator *locator = search->locator;
	uint8_t before[3];

	return instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       !instruction->decoded.raw.rex.W &&
	       locator->read(locator->context, address - sizeof(before), before, sizeof(before)) &&
	       (before[0] & 0xf8) == 0x48 && before[1] == 0x03 && before[2] >= 0xc0;
}

/* Taking the branches that go forwards, and no others, mostly gets to the end soonest. */
static enum outcome follow_branch(struct search *search, struct path *path, uint64_t address,
				  const struct instruction *instruction)
{
	uint64_t target = path->at + (uint64_t)instruction->decoded.raw.imm[0].value.s;

	if (!instruction->decoded.raw.imm[0].is_relative)
		return is_switch(search, address, instruction) ? DEAD_END : JUMPS_AWAY;
	if (intmap_claim(&search->branches, address)->value++)
		return DEAD_END;
	if (instruction->decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR) {
		path->at = target;
		return GOES_ON;
	}
	if (search->waiting_count < MOST_PATHS) {
		search->waiting[search->waiting_count] = *path;
		search->waiting[search->waiting_count++].at = MIN(target, path->at);
	}
	path->at = MAX(target, path->at);
	return GOES_ON;
}

static enum outcome follow(struct search *search, struct path *path)
{
	struct instruction instruction;
	uint64_t address = path->at;

	if (!decode(search, address, &instruction))
		return DEAD_END;
	path->at += instruction.decoded.length;
	switch (instruction.decoded.meta.category) {
	case ZYDIS_CATEGORY_RET:
		return RETURNS;
	case ZYDIS_CATEGORY_INTERRUPT: /* it follows a call that does not return */
		return DEAD_END;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return follow_branch(search, path, address, &instruction);
	case ZYDIS_CATEGORY_PUSH:
		follow_push(path, &instruction);
		return GOES_ON;
	case ZYDIS_CATEGORY_POP:
		follow_pop(path, &instruction);
		return GOES_ON;
	default:
		follow_data(path, &instruction);
		return instruction.decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE ||
				       instruction.decoded.mnemonic == ZYDIS_MNEMONIC_UD2
			       ? DEAD_END
			       : GOES_ON;
	}
}

static bool is_usable(struct value value)
{
	return value.base && llabs(value.offset) < LARGEST_FRAME;
}

static enum outcome find_exit(struct search *search, struct path *path)
{
	for (int steps = 0; steps < MOST_STEPS; steps++) {
		enum outcome outcome = follow(search, path);

		if (outcome == GOES_ON)
			continue;
		if (outcome != DEAD_END && is_usable(path->sp) &&
		    (is_usable(path->popped_fp) ||
		     same_value(path->fp, (struct value){ FIRST_FP })))
			return outcome;
		if (!search->waiting_count)
			break;
		*path = search->waiting[--search->waiting_count];
	}
	return DEAD_END;
}

static const struct rule *rule_at_exit(const struct path *path, int64_t offset,
				       const struct processor *processor, struct arena *arena,
				       const struct rule *fallback)
{
	uint8_t base = path->sp.base == FIRST_SP ? processor->sp : processor->fp;
	const struct recovery recoveries[] = {
		{ REGISTER_CFA, base, .offset = (int32_t)offset + WORD },
		{ REGISTER_PC, base, true, .offset = (int32_t)offset },
		{ processor->fp, path->popped_fp.base == FIRST_SP ? processor->sp : processor->fp,
		  true, .offset = (int32_t)path->popped_fp.offset },
	};

	return rule_create(arena, RULE_GUESS, recoveries, path->popped_fp.base ? 3 : 2, fallback);
}

/* What a stub has pushed so far is not known, but none of it is an address in code. */
static const struct rule *rule_in_stub(const struct path *path, const struct processor *processor,
				       struct arena *arena)
{
	const struct rule *rule = NULL;

	for (int64_t pushed = MOST_PUSHED; pushed >= 0; pushed--)
		rule = rule_at_exit(path, MAX(path->sp.offset, 0) + pushed * WORD, processor, arena,
				    rule);
	return rule;
}

/*
 * Following the frame pointer lets the kernel's chain go on beyond the copy. But that is wrong for
 * code that has taken over the frame of a running method, which only its name gives away.
 */
static const struct rule *rule_in_whole_frame(struct code_place place, struct arena *arena,
					      const struct rule *frame_pointer)
{
	return place.is_in_file || place.body
		       ? rule_create(arena, RULE_GUESS, frame_pointer->recoveries,
				     frame_pointer->count, NULL)
		       : frame_pointer;
}

const struct rule *dotnet_code_rule(const struct code_locator *locator, struct code_place place,
				    const struct processor *processor, struct arena *arena,
				    const struct rule *frame_pointer)
{
	struct search search = { locator };
	struct path path = { place.address, { FIRST_SP }, { FIRST_FP } };

	if (processor->machine != EM_X86_64)
		return NULL;

	struct cursor first = code_at(&search, place.address);

	if (!cursor_remaining(&first))
		return NULL;

	enum outcome outcome = find_exit(&search, &path);

	intmap_deinit(&search.branches);
	if (outcome == DEAD_END)
		return frame_pointer;
	if (path.popped_fp.base && !place.interrupted &&
	    !(place.body && place.body->tier == TIER_1_OSR))
		return rule_in_whole_frame(place, arena, frame_pointer);
	if (outcome == JUMPS_AWAY && place.interrupted && !path.popped_fp.base &&
	    path.sp.base == FIRST_SP)
		return rule_in_stub(&path, processor, arena);
	if (path.sp.base == FIRST_SP && path.sp.offset < 0)
		return frame_pointer;
	return rule_at_exit(&path, path.sp.offset, processor, arena, NULL);
}
