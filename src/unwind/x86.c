#include "unwind/x86.h"

#include "unwind/processor.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <glib.h>

enum {
	EAX,
	ECX,
	EDX,
	EBX,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP
};

enum {
	NONE = REGISTER_COUNT,
	LONGEST_EPILOGUE = 16,
	LONGEST_SEARCH = 1600,
	MOST_PATHS = 32,
	NOT_SAVED = INT32_MIN,
};

/* What an instruction does to the stack. */
enum effect {
	EFFECT_NONE,
	EFFECT_GROW,
	EFFECT_PUSH_FP,
	EFFECT_POP_FP,
	EFFECT_STORE_FP, /* at `amount` above the stack pointer */
	EFFECT_SET_FP,
	EFFECT_CALL,
	EFFECT_BRANCH, /* by `amount`, like the next */
	EFFECT_JUMP,
	EFFECT_RETURN,
	EFFECT_UNKNOWN,
};

struct step {
	enum effect effect;
	int64_t amount;
	size_t next;
};

/* A way through a function. Distances count downwards from where it started. */
struct path {
	size_t at;
	int64_t depth;
	int64_t saved_fp;
};

static bool is_sp(ZydisRegister reg)
{
	return reg == ZYDIS_REGISTER_RSP || reg == ZYDIS_REGISTER_ESP;
}

static bool is_fp(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       (operand->reg.value == ZYDIS_REGISTER_RBP ||
		operand->reg.value == ZYDIS_REGISTER_EBP);
}

static bool is_stack_slot(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && is_sp(operand->mem.base) &&
	       !operand->mem.index;
}

static struct step effect_on_sp(ZydisMnemonic mnemonic, const ZydisDecodedOperand *from)
{
	if (mnemonic == ZYDIS_MNEMONIC_LEA && is_stack_slot(from))
		return (struct step){ EFFECT_GROW, -from->mem.disp.value };
	if (mnemonic == ZYDIS_MNEMONIC_SUB && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (struct step){ EFFECT_GROW, from->imm.value.s };
	if (mnemonic == ZYDIS_MNEMONIC_ADD && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (struct step){ EFFECT_GROW, -from->imm.value.s };
	return (struct step){ EFFECT_UNKNOWN };
}

static struct step effect_of_data(ZydisMnemonic mnemonic, const ZydisDecodedOperand *to,
				  const ZydisDecodedOperand *from)
{
	bool moves = mnemonic == ZYDIS_MNEMONIC_MOV;

	if (!(to->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return (struct step){ EFFECT_NONE };
	if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && is_sp(to->reg.value))
		return effect_on_sp(mnemonic, from);
	if (is_fp(to) &&
	    ((mnemonic == ZYDIS_MNEMONIC_LEA && is_stack_slot(from)) ||
	     (moves && from->type == ZYDIS_OPERAND_TYPE_REGISTER && is_sp(from->reg.value))))
		return (struct step){ EFFECT_SET_FP };
	if (moves && is_stack_slot(to) && is_fp(from))
		return (struct step){ EFFECT_STORE_FP, to->mem.disp.value };
	return (struct step){ EFFECT_NONE };
}

static struct step effect_of(const ZydisDecodedInstruction *decoded,
			     const ZydisDecodedOperand *operands)
{
	int64_t word = decoded->stack_width / 8;

	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_PUSH:
		return (struct step){ is_fp(operands) ? EFFECT_PUSH_FP : EFFECT_GROW, word };
	case ZYDIS_CATEGORY_POP:
		return (struct step){ is_fp(operands) ? EFFECT_POP_FP : EFFECT_GROW, -word };
	case ZYDIS_CATEGORY_CALL:
		return (struct step){ EFFECT_CALL };
	case ZYDIS_CATEGORY_RET:
		return (struct step){ EFFECT_RETURN };
	case ZYDIS_CATEGORY_COND_BR:
		return (struct step){ EFFECT_BRANCH, decoded->raw.imm[0].value.s };
	case ZYDIS_CATEGORY_UNCOND_BR:
		return (struct step){ decoded->raw.imm[0].is_relative ? EFFECT_JUMP
								      : EFFECT_UNKNOWN,
				      decoded->raw.imm[0].value.s };
	case ZYDIS_CATEGORY_INTERRUPT:
		return (struct step){ EFFECT_UNKNOWN };
	default:
		if (decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
		    decoded->mnemonic == ZYDIS_MNEMONIC_ENTER ||
		    decoded->mnemonic == ZYDIS_MNEMONIC_UD2)
			return (struct step){ EFFECT_UNKNOWN };
		return effect_of_data(decoded->mnemonic, &operands[0], &operands[1]);
	}
}

static struct step step_at(const struct processor *processor, const struct bare_code *code,
			   size_t at)
{
	bool wide = processor->word_size == 8;
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[2] = { 0 };

	ZydisDecoderInit(&decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (at >= code->size ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code->bytes + at,
							code->size - at, &decoded)))
		return (struct step){ EFFECT_UNKNOWN };
	ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
				   MIN(decoded.operand_count_visible, 2));

	struct step step = effect_of(&decoded, operands);

	step.next = at + decoded.length;
	return step;
}

/* The return address lies `distance` above the stack pointer, and the frame pointer `saved_fp`. */
static const struct rule *above_sp(const struct processor *processor, struct arena *arena,
				   int64_t distance, int64_t saved_fp, const struct rule *otherwise)
{
	if (distance < 0 || distance > INT32_MAX / 2)
		return otherwise;

	const struct recovery recoveries[] = {
		{ REGISTER_CFA, processor->sp, .offset = (int32_t)distance + processor->word_size },
		{ REGISTER_PC, processor->sp, true, .offset = (int32_t)distance },
		{ processor->fp, processor->sp, true, .offset = (int32_t)saved_fp },
	};

	return rule_create(arena, RULE_GUESS, recoveries, saved_fp >= 0 ? 3 : 2, otherwise);
}

static const struct rule *at_entry(const struct processor *processor, struct arena *arena,
				   const struct rule *otherwise)
{
	return above_sp(processor, arena, 0, NOT_SAVED, otherwise);
}

/* Gives whether the path goes on, and is still without a frame pointer. */
static bool advance(struct path *path, struct step step)
{
	path->at = step.next;
	switch (step.effect) {
	case EFFECT_GROW:
		path->depth += step.amount;
		return true;
	case EFFECT_PUSH_FP:
		path->depth += step.amount;
		path->saved_fp = path->saved_fp == NOT_SAVED ? path->depth : path->saved_fp;
		return true;
	case EFFECT_POP_FP:
		path->depth += step.amount;
		path->saved_fp = NOT_SAVED;
		return true;
	case EFFECT_STORE_FP:
		if (path->saved_fp == NOT_SAVED)
			path->saved_fp = path->depth - step.amount;
		return true;
	case EFFECT_JUMP:
		path->at += (size_t)step.amount;
		return true;
	default:
		return step.effect == EFFECT_NONE || step.effect == EFFECT_CALL ||
		       step.effect == EFFECT_BRANCH;
	}
}

/* Some functions set up a frame only on their slow paths, so every path is followed. */
static const struct rule *from_prologue(const struct processor *processor, struct arena *arena,
					const struct bare_code *code, const struct rule *otherwise)
{
	struct path paths[MOST_PATHS] = { { code->entry, 0, NOT_SAVED } };
	g_autofree uint8_t *seen = g_malloc0(code->size / 8 + 1);
	size_t count = 1;

	for (int steps = 0; count && steps < LONGEST_SEARCH; steps++) {
		struct path path = paths[--count];

		if (path.at == code->at)
			return above_sp(processor, arena, path.depth,
					path.saved_fp == NOT_SAVED ? NOT_SAVED
								   : path.depth - path.saved_fp,
					otherwise);
		if (path.at >= code->size || seen[path.at / 8] >> path.at % 8 & 1)
			continue;
		seen[path.at / 8] |= 1 << path.at % 8;

		struct step step = step_at(processor, code, path.at);

		if (!advance(&path, step) || (step.effect == EFFECT_CALL && code->calls_from_frame))
			continue;
		if (step.effect == EFFECT_BRANCH && count + 2 <= MOST_PATHS) {
			paths[count] = path;
			paths[count++].at += (size_t)step.amount;
		}
		paths[count++] = path;
	}
	return otherwise;
}

/* musl's and Go's have no call frame information. The stack pointer is at a ucontext_t. */
static const struct rule *signal_return(struct arena *arena, const struct bare_code *code)
{
	static const uint8_t rt_sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	static const struct recovery recoveries[] = {
		{ REGISTER_CFA, RSP, true, .offset = 160 },
		{ REGISTER_PC, RSP, true, .offset = 168 },
		{ RBP, RSP, true, .offset = 120 },
		{ RBX, RSP, true, .offset = 128 },
	};

	if (code->size - code->at < sizeof(rt_sigreturn) ||
	    memcmp(code->bytes + code->at, rt_sigreturn, sizeof(rt_sigreturn)) != 0)
		return NULL;
	return rule_create(arena, RULE_SIGNAL, recoveries, G_N_ELEMENTS(recoveries), NULL);
}

static const struct rule *from_epilogue(const struct processor *processor, struct arena *arena,
					const struct bare_code *code, const struct rule *otherwise)
{
	const struct rule *signal = signal_return(arena, code);
	int64_t popped = 0, saved_fp = NOT_SAVED;
	size_t at = code->at;

	if (signal)
		return signal;
	for (int steps = 0; code->interrupted && steps < LONGEST_EPILOGUE; steps++) {
		struct step step = step_at(processor, code, at);

		if (step.effect == EFFECT_RETURN)
			return above_sp(processor, arena, popped, saved_fp, otherwise);
		if (step.effect == EFFECT_POP_FP)
			saved_fp = popped;
		if (step.effect == EFFECT_POP_FP || (step.effect == EFFECT_GROW && step.amount < 0))
			popped -= step.amount;
		else if (step.effect != EFFECT_NONE && step.effect != EFFECT_BRANCH)
			break;
		at = step.next;
	}
	return otherwise;
}

static const uint8_t sampled_64[] = {
	RAX,  RBX,  RCX,  RDX,	RSI, RDI,    RBP,    RSP,    REGISTER_PC, NONE,	  NONE,	  NONE,
	NONE, NONE, NONE, NONE, R8,  R8 + 1, R8 + 2, R8 + 3, R8 + 4,	  R8 + 5, R8 + 6, R8 + 7,
};

static const uint8_t sampled_32[] = { EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, REGISTER_PC };

/* The dynamic linker's lazy binding keeps its frame in rbx. */
const struct processor processor_x86_64 = {
	.machine = EM_X86_64,
	.word_size = 8,
	.sp = RSP,
	.fp = RBP,
	.pc_column = RIP,
	.preserved = 1 << RBP | 1 << RBX,
	.address_mask = UINT64_MAX,
	.sampled = sampled_64,
	.sampled_count = G_N_ELEMENTS(sampled_64),
	.at_entry = at_entry,
	.from_prologue = from_prologue,
	.from_epilogue = from_epilogue,
};

const struct processor processor_i386 = {
	.machine = EM_386,
	.word_size = 4,
	.sp = ESP,
	.fp = EBP,
	.pc_column = EIP,
	.preserved = 1 << EBP | 1 << EBX,
	.address_mask = UINT32_MAX,
	.sampled = sampled_32,
	.sampled_count = G_N_ELEMENTS(sampled_32),
	.at_entry = at_entry,
	.from_prologue = from_prologue,
	.from_epilogue = from_epilogue,
};
