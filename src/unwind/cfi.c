#include "unwind/cfi.h"

#include <dwarf.h>
#include <glib.h>
#include <stdlib.h>

/* Nearly every expression is a register or the CFA, plus a constant. */
static bool simplify(const Dwarf_Op *operations, size_t count, struct recovery *recovery)
{
	uint64_t base = operations[0].number, offset = operations[0].number2;

	if (operations[0].atom == DW_OP_call_frame_cfa &&
	    (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst))) {
		base = REGISTER_CFA;
		offset = count == 2 ? operations[1].number : 0;
	} else if (operations[0].atom == DW_OP_regx && count == 1 && base < REGISTER_PC) {
		recovery->load = false;
		offset = 0;
	} else if (operations[0].atom != DW_OP_bregx || count != 1 || base >= REGISTER_PC) {
		return false;
	}
	recovery->base = (uint8_t)base;
	recovery->offset = (int32_t)offset;
	return true;
}

static struct recovery compile(uint8_t target, bool load, const Dwarf_Op *operations, size_t count,
			       struct arena *arena)
{
	struct recovery recovery = { target, REGISTER_COUNT, load };

	if (count && operations[count - 1].atom == DW_OP_stack_value) {
		recovery.load = false;
		count--;
	}
	if (count && count <= UINT8_MAX && !simplify(operations, count, &recovery)) {
		recovery.operations = arena_copy(arena, operations, count * sizeof(*operations));
		recovery.operation_count = (uint8_t)count;
	}
	return recovery;
}

static struct rule *rule_of_frame(Dwarf_Frame *frame, const struct processor *processor,
				  struct arena *arena)
{
	struct recovery recoveries[REGISTER_COUNT];
	Dwarf_Op room[3], *operations;
	size_t length, count = 0;
	bool signal;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &signal);

	if (return_column < 0 || return_column >= REGISTER_PC ||
	    dwarf_frame_cfa(frame, &operations, &length) != 0 || !length)
		return NULL;
	recoveries[count++] = compile(REGISTER_CFA, false, operations, length, arena);
	if (dwarf_frame_register(frame, return_column, room, &operations, &length) != 0)
		return NULL;
	if (!length && operations)
		return rule_create(arena, RULE_OUTERMOST, NULL, 0, NULL);
	recoveries[count++] = length ? compile(REGISTER_PC, true, operations, length, arena)
				     : (struct recovery){ REGISTER_PC, (uint8_t)return_column };

	/* An interrupted function may have its frame in any register. */
	for (uint64_t left = signal ? UINT32_MAX : processor->preserved; left; left &= left - 1) {
		int number = __builtin_ctzll(left);

		if (dwarf_frame_register(frame, number, room, &operations, &length) == 0 && length)
			recoveries[count++] =
				compile((uint8_t)number, true, operations, length, arena);
	}
	return rule_create(arena, signal ? RULE_SIGNAL : RULE_CERTAIN, recoveries, count, NULL);
}

struct rule *cfi_rule(Dwarf_CFI *cfi, uint64_t address, const struct processor *processor,
		      struct arena *arena)
{
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(cfi, address, &frame) != 0)
		return NULL;

	struct rule *rule = rule_of_frame(frame, processor, arena);

	free(frame);
	return rule;
}

/* elfutils takes call frame information only from an ELF file, so this is the least of one. */
struct wrapper {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[16];
};

static struct wrapper wrapper_for(size_t size, uint64_t base, unsigned machine)
{
	return (struct wrapper){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB
									 : ELFDATA2MSB,
					 EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = (Elf64_Half)machine,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct wrapper, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct wrapper, names),
				 .sh_size = 16 },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_addr = base,
				 .sh_offset = sizeof(struct wrapper),
				 .sh_size = size },
		.names = "\0.eh_frame",
	};
}

struct rule *cfi_rule_in_bytes(struct cursor eh_frame, uint64_t base, uint64_t address,
			       const struct processor *processor, struct arena *arena)
{
	size_t size = cursor_remaining(&eh_frame);
	g_autofree struct wrapper *file = g_malloc(sizeof(*file) + size);

	*file = wrapper_for(size, base, processor->machine);
	cursor_copy(&eh_frame, file + 1, size);
	elf_version(EV_CURRENT);

	Elf *elf = elf_memory((char *)file, sizeof(*file) + size);
	Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
	struct rule *rule = cfi_rule(cfi, address, processor, arena);

	dwarf_cfi_end(cfi);
	elf_end(elf);
	return rule;
}
