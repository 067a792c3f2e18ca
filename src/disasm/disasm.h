/* Bytes to instructions, in the text that objdump would give. */
#pragma once

#include "base/error.h"
#include "base/scoped.h"

#include <stdint.h>

enum disasm_syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL,
};

enum instruction_flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* a conditional jump */
	FLOW_RETURN,
	FLOW_DATA, /* not an instruction */
};

struct instruction {
	uint64_t address;
	uint8_t size;
	enum instruction_flow flow;
	uint64_t target;    /* of a direct call or jump, or 0; it is the last word of `text` */
	uint64_t reference; /* the memory that a pc-relative operand means, or 0 */
	char text[160];
};

struct disassembler;

/* `machine` is EM_X86_64, EM_386 or EM_AARCH64, whatever this machine is. */
struct disassembler *disassembler_create(unsigned machine, enum disasm_syntax syntax,
					 GError **error);
void disassembler_destroy(struct disassembler *disassembler);
DEFINE_SCOPED(disassembler, disassembler_destroy)

/*
 * Decodes the instruction that starts at `bytes` and ends within `size`, which is at least 1. What
 * cannot be decoded comes back as FLOW_DATA (".byte 0xd6"), so a caller always moves on.
 */
void disassembler_decode(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
			 uint64_t address, struct instruction *instruction);

/* The ELF machine of the programs that run here. */
unsigned disasm_native_machine(void);

/* The ELF machine for a name as uname gives it, or EM_NONE. */
unsigned disasm_machine_named(const char *name);
