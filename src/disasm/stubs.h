/* Stubs: a few instructions whose only job is to jump on to other code. */
#pragma once

#include "disasm/disasm.h"

enum {
	LONGEST_STUB = 32
};

struct stub_jump {
	uint64_t address;
	bool through_memory; /* the target is the pointer that is stored at `address` */
};

/*
 * Finds the first jump, passing conditional ones as not taken. False where the code calls or
 * returns before that, or jumps through a register whose value does not show in it.
 */
bool disasm_stub_jump(unsigned machine, const uint8_t *bytes, size_t size, uint64_t address,
		      struct stub_jump *jump);
