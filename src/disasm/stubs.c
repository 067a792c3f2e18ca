#include "disasm/stubs.h"

#include "base/cursor.h"

#include <elf.h>

enum {
	REGISTER_COUNT = 32
};

/*
 * Notes in `loaded` an instruction that loads an address into a register. Gives the register that
 * an instruction jumps through, or -1.
 */
typedef int register_tracker(struct cursor code, uint64_t address, struct stub_jump *loaded);

static int track_x86(struct cursor code, uint64_t address G_GNUC_UNUSED, struct stub_jump *loaded)
{
	enum {
		REX = 0x40,
		REX_WIDE = 0x08,
		LOAD_CONSTANT = 0xb8,
		JUMP = 0xff,
		THROUGH_REGISTER = 0xe0
	};
	uint8_t first = cursor_u8(&code);
	uint8_t rex = (first & 0xf0) == REX ? first : 0;
	uint8_t opcode = rex ? cursor_u8(&code) : first;
	int high = (rex & 1) << 3;

	if (rex & REX_WIDE && (opcode & ~7) == LOAD_CONSTANT)
		loaded[high | (opcode & 7)] = (struct stub_jump){ cursor_u64(&code) };

	uint8_t operand = cursor_u8(&code);

	return opcode == JUMP && (operand & ~7) == THROUGH_REGISTER ? high | (operand & 7) : -1;
}

static int track_aarch64(struct cursor code, uint64_t address, struct stub_jump *loaded)
{
	static const uint32_t load_literal = 0x58000000, branch_to_register = 0xd61f0000;
	uint32_t word = cursor_u32(&code);
	int64_t offset = (int64_t)((int32_t)(word << 8) >> 13) * 4;

	if ((word & 0xff000000) == load_literal)
		loaded[word & 31] = (struct stub_jump){ address + (uint64_t)offset, true };
	return (word & ~(31U << 5)) == branch_to_register ? (int)(word >> 5 & 31) : -1;
}

bool disasm_stub_jump(unsigned machine, const uint8_t *bytes, size_t size, uint64_t address,
		      struct stub_jump *jump)
{
	scoped(disassembler) disassembler = disassembler_create(machine, SYNTAX_ATT, NULL);
	register_tracker *track = machine == EM_AARCH64 ? track_aarch64 : track_x86;
	struct stub_jump loaded[REGISTER_COUNT] = { 0 };
	struct instruction step;

	for (size_t at = 0; disassembler && at < size; at += step.size) {
		disassembler_decode(disassembler, bytes + at, size - at, address + at, &step);

		int through = track(cursor_over(bytes + at, step.size), step.address, loaded);

		if (step.flow == FLOW_NEXT || step.flow == FLOW_BRANCH)
			continue;
		*jump = through >= 0
				? loaded[through]
				: (struct stub_jump){ step.target ?: step.reference, !step.target };
		return step.flow == FLOW_JUMP && jump->address;
	}
	return false;
}
