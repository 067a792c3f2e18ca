/*
 * Zydis decodes; the text is ours. Its formatter departs from objdump in mnemonics, suffixes,
 * prefixes and operands alike, so that hooks would have to replace every part of it.
 */
#pragma once

#include "disasm/disasm.h"

#include <Zydis/Zydis.h>

struct x86_instruction {
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	/* The operands that objdump shows, in Intel's order. */
	const ZydisDecodedOperand *shown[ZYDIS_MAX_OPERAND_COUNT];
	unsigned shown_count;
	bool att;
	bool waits; /* an fwait came first */
	uint64_t target;
};

/* Appends the prefixes and the mnemonic. It drops an operand that the mnemonic has absorbed. */
void x86_write_mnemonic(struct x86_instruction *x86, GString *text);

void x86_write_operands(const struct x86_instruction *x86, GString *text);

static inline bool x86_is_string_operation(const struct x86_instruction *x86)
{
	return x86->decoded.meta.category == ZYDIS_CATEGORY_STRINGOP ||
	       x86->decoded.meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

static inline bool x86_is_x87(const struct x86_instruction *x86)
{
	return x86->decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
	       (x86->decoded.opcode & 0xf8) == 0xd8;
}

/* The last memory operand that is shown, or NULL. */
static inline const ZydisDecodedOperand *x86_memory(const struct x86_instruction *x86)
{
	for (unsigned i = x86->shown_count; i--;) {
		if (x86->shown[i]->type == ZYDIS_OPERAND_TYPE_MEMORY)
			return x86->shown[i];
	}
	return NULL;
}
