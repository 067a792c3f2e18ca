/* What an instruction set supplies to disasm.c. */
#pragma once

#include "disasm/disasm.h"

struct architecture {
	uint8_t unit; /* the size of what is skipped as data */
	void *(*create)(unsigned machine, enum disasm_syntax syntax, GError **error);
	void (*destroy)(void *state);
	/* Fills in an instruction that has its address and is zero otherwise. */
	bool (*decode)(void *state, const uint8_t *bytes, size_t size,
		       struct instruction *instruction);
};

extern const struct architecture x86_architecture;
extern const struct architecture aarch64_architecture;
