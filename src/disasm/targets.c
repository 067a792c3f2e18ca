#include "disasm/targets.h"

#include "base/cursor.h"

#include <elf.h>

static void guess_x86(struct cursor cur, uint64_t address, target_handler *handler, void *context)
{
	enum {
		CALL = 0xe8,
		JUMP = 0xe9,
		WIDE_PREFIX = 0x48,
		LOAD_CONSTANT = 0xb8
	};

	for (; cursor_remaining(&cur) >= 5; address++) {
		uint8_t first = cursor_u8(&cur);
		struct cursor rest = cur;

		if (first == CALL || first == JUMP)
			handler(context,
				address + 5 + (uint64_t)(int64_t)(int32_t)cursor_u32(&rest));
		else if ((first & ~1) == WIDE_PREFIX && (cursor_u8(&rest) & ~7) == LOAD_CONSTANT)
			handler(context, cursor_u64(&rest));
	}
}

static void guess_aarch64(struct cursor cur, uint64_t address, target_handler *handler,
			  void *context)
{
	enum {
		BRANCH_MASK = 0x7c000000,
		BRANCH = 0x14000000
	};

	for (; cursor_remaining(&cur) >= 4; address += 4) {
		uint32_t word = cursor_u32(&cur);

		if ((word & BRANCH_MASK) == BRANCH)
			handler(context, address + (uint64_t)((int64_t)(int32_t)(word << 6) / 16));
	}
}

void disasm_guess_targets(unsigned machine, const uint8_t *bytes, size_t size, uint64_t address,
			  target_handler *handler, void *context)
{
	if (machine == EM_X86_64 || machine == EM_386)
		guess_x86(cursor_over(bytes, size), address, handler, context);
	else if (machine == EM_AARCH64)
		guess_aarch64(cursor_over(bytes, size), address, handler, context);
}

void disasm_guess_variables(unsigned machine, const uint8_t *bytes, size_t size, uint64_t address,
			    target_handler *handler, void *context)
{
	enum {
		MODE_MASK = 0xc7,
		RELATIVE = 0x05
	};

	for (size_t at = 0; machine == EM_X86_64 && at + 5 <= size; at++) {
		if ((bytes[at] & MODE_MASK) != RELATIVE)
			continue;

		struct cursor rest = cursor_over(bytes + at + 1, 4);
		uint64_t target = address + at + 5 + (uint64_t)(int64_t)(int32_t)cursor_u32(&rest);

		/* It counts from the end of the instruction, which may have a constant to come. */
		handler(context, target);
		handler(context, target + 1);
		handler(context, target + 4);
	}
}
