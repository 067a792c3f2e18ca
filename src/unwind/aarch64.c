#include "unwind/processor.h"

#include <elf.h>
#include <glib.h>

enum {
	FP = 29,
	LR,
	SP
};

enum {
	LONGEST_PROLOGUE = 32 * 4,
	/* From the stack pointer past a siginfo_t and the head of a ucontext_t to the saved x0. */
	SIGNAL_REGISTERS = 128 + 176 + 8,
};

#define RET 0xd65f03c0
#define MOV_X8_RT_SIGRETURN 0xd2801168
#define SVC_0 0xd4000001

static uint32_t word_at(const struct bare_code *code, size_t at)
{
	struct cursor cur = cursor_over(code->bytes, code->size);

	cursor_bytes(&cur, at);
	return GUINT32_FROM_LE(cursor_u32(&cur));
}

static const struct rule *in_link_register(struct arena *arena, int32_t depth,
					   const struct rule *otherwise)
{
	return rule_guess(arena, otherwise, { REGISTER_CFA, SP, .offset = depth },
			  { REGISTER_PC, LR });
}

static const struct rule *at_entry(const struct processor *processor G_GNUC_UNUSED,
				   struct arena *arena, const struct rule *otherwise)
{
	return in_link_register(arena, 0, otherwise);
}

/* The link register holds the return address until the first call. */
static const struct rule *from_prologue(const struct processor *processor G_GNUC_UNUSED,
					struct arena *arena, const struct bare_code *code,
					const struct rule *otherwise)
{
	int32_t depth = 0;

	if (!code->interrupted || code->at - code->entry > LONGEST_PROLOGUE)
		return otherwise;
	for (size_t at = code->entry; at < code->at; at += 4) {
		uint32_t word = word_at(code, at);

		if ((word & 0xffc003e0) == 0xa98003e0) /* stp xA, xB, [sp, #-N]! */
			depth -= ((int32_t)(word << 10) >> 25) * 8;
		else if ((word & 0xff8003ff) == 0xd10003ff) /* sub sp, sp, #N */
			depth += (int32_t)(word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
		else if ((word & 0xff8003ff) == 0x910003fd || /* add x29, sp, #N */
			 (word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000)
			return otherwise;
	}
	return in_link_register(arena, depth, otherwise);
}

static const struct rule *from_epilogue(const struct processor *processor G_GNUC_UNUSED,
					struct arena *arena, const struct bare_code *code,
					const struct rule *otherwise)
{
	static const struct recovery signal[] = {
		{ REGISTER_CFA, SP, true, .offset = SIGNAL_REGISTERS + SP * 8 },
		{ REGISTER_PC, SP, true, .offset = SIGNAL_REGISTERS + (SP + 1) * 8 },
		{ FP, SP, true, .offset = SIGNAL_REGISTERS + FP * 8 },
		{ LR, SP, true, .offset = SIGNAL_REGISTERS + LR * 8 },
	};

	if (word_at(code, code->at) == MOV_X8_RT_SIGRETURN && word_at(code, code->at + 4) == SVC_0)
		return rule_create(arena, RULE_SIGNAL, signal, G_N_ELEMENTS(signal), NULL);
	if (code->interrupted && word_at(code, code->at) == RET)
		return in_link_register(arena, 0, otherwise);
	return otherwise;
}

static const uint8_t sampled[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				   11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				   22, 23, 24, 25, 26, 27, 28, FP, LR, SP, REGISTER_PC };

const struct processor processor_aarch64 = {
	.machine = EM_AARCH64,
	.word_size = 8,
	.sp = SP,
	.fp = FP,
	.pc_column = REGISTER_PC,
	.preserved = 1 << FP,
	/* The bits above hold the signature of pointer authentication. */
	.address_mask = (UINT64_C(1) << 48) - 1,
	.sampled = sampled,
	.sampled_count = G_N_ELEMENTS(sampled),
	.at_entry = at_entry,
	.from_prologue = from_prologue,
	.from_epilogue = from_epilogue,
};
