#include "runtime/gdbjit/relocate.h"

#include <string.h>

/* The kinds that occur outside code. Each writes an address, or its distance from the place. */
static const struct kind {
	uint16_t machine;
	uint16_t type;
	uint8_t size;
	bool is_relative;
} kinds[] = {
	{ EM_X86_64, R_X86_64_64, 8 },
	{ EM_X86_64, R_X86_64_32, 4 },
	{ EM_X86_64, R_X86_64_32S, 4 },
	{ EM_X86_64, R_X86_64_PC64, 8, true },
	{ EM_X86_64, R_X86_64_PC32, 4, true },
	{ EM_AARCH64, R_AARCH64_ABS64, 8 },
	{ EM_AARCH64, R_AARCH64_ABS32, 4 },
	{ EM_AARCH64, R_AARCH64_PREL64, 8, true },
	{ EM_AARCH64, R_AARCH64_PREL32, 4, true },
};

static const struct kind *find_kind(unsigned machine, uint64_t type)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (kinds[i].machine == machine && kinds[i].type == type)
			return &kinds[i];
	}
	return NULL;
}

uint64_t object_symbol_address(const struct elf_file *file, const GElf_Sym *symbol)
{
	GElf_Shdr section;

	if (symbol->st_shndx == SHN_UNDEF)
		return 0;
	if (file->header.e_type != ET_REL || symbol->st_shndx == SHN_ABS)
		return symbol->st_value;
	if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section))
		return 0;
	/* A section of code without an address was not loaded. */
	return section.sh_flags & SHF_ALLOC && !section.sh_addr
		       ? 0
		       : section.sh_addr + symbol->st_value;
}

static void relocate_section(struct elf_file *file, const struct elf_table *symbols,
			     const struct elf_section *relocations)
{
	Elf_Scn *target = elf_getscn(file->elf, relocations->header.sh_info);
	GElf_Shdr header;

	if (!gelf_getshdr(target, &header) || header.sh_flags & SHF_EXECINSTR ||
	    (header.sh_type != SHT_PROGBITS && header.sh_type != SHT_X86_64_UNWIND))
		return;

	Elf_Data *entries = elf_file_load(file, relocations->handle);
	Elf_Data *data = elf_file_load(file, target);
	GElf_Rela entry;

	for (int i = 0; entries && data && gelf_getrela(entries, i, &entry); i++) {
		const struct kind *kind =
			find_kind(file->header.e_machine, GELF_R_TYPE(entry.r_info));
		GElf_Sym symbol;

		if (!kind || entry.r_offset >= data->d_size ||
		    kind->size > data->d_size - entry.r_offset)
			continue;
		elf_table_symbol(symbols, GELF_R_SYM(entry.r_info), &symbol);

		uint64_t value = object_symbol_address(file, &symbol) + (uint64_t)entry.r_addend -
				 (kind->is_relative ? header.sh_addr + entry.r_offset : 0);

		memcpy((uint8_t *)data->d_buf + entry.r_offset, &value, kind->size);
	}
}

void object_relocate(struct elf_file *file, const struct elf_table *symbols,
		     const struct budget *budget)
{
	for (struct elf_section section = { 0 };
	     file->header.e_type == ET_REL && elf_file_next_section(file, &section);) {
		if (section.header.sh_type == SHT_RELA && !budget_is_overdrawn(budget))
			relocate_section(file, symbols, &section);
	}
}
