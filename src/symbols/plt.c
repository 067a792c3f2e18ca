/*
 * Linkers order their stubs as they please, so each stub is decoded: it jumps through a slot of the
 * global offset table, and that slot's relocation names the function.
 */
#include "symbols/plt.h"

#include "base/cursor.h"

#include <elf.h>

enum {
	LONGEST_NAME = 4096,
	MOST_NAME_BYTES = 64 << 20,
};

struct plt {
	struct elf_file *file;
	struct symtab *symtab;
	const struct intmap *resolvers;
	struct elf_table dynsym;
	struct intmap names; /* by slot */
	GPtrArray *lazy;     /* the names in the order of .rela.plt */
	uint64_t got;	     /* what %ebx holds in 32-bit code */
	size_t name_bytes;
};

bool plt_is_section_name(const char *name)
{
	return g_str_has_prefix(name, ".plt") || strcmp(name, ".iplt") == 0;
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, relocation) != NULL;
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static void read_relocations(struct plt *plt, const struct elf_section *section, bool lazy)
{
	Elf_Data *data = elf_file_load(plt->file, section->handle);
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
		size_t index = GELF_R_SYM(relocation.r_info);
		const char *name =
			index ? elf_table_symbol(&plt->dynsym, index, &symbol)
			      : intmap_pointer(plt->resolvers, (uint64_t)relocation.r_addend);

		if (lazy)
			g_ptr_array_add(plt->lazy, (char *)(name ?: ""));
		if (name || lazy)
			intmap_claim(&plt->names, relocation.r_offset)->pointer =
				(char *)(name ?: "");
	}
}

static void add_stub(struct plt *plt, uint64_t address, uint32_t size, const char *name)
{
	char text[LONGEST_NAME + sizeof("@plt")];
	size_t length = name ? strnlen(name, LONGEST_NAME) : 0;

	if (!name || plt->name_bytes > MOST_NAME_BYTES)
		return;
	plt->name_bytes += length;
	length = (size_t)((const char *)(memchr(name, '@', length) ?: name + length) - name);
	memcpy(mempcpy(text, name, length), "@plt", sizeof("@plt"));
	symtab_add(plt->symtab, &(struct symbol){ address, symtab_keep_name(plt->symtab, text),
						  size, STB_GLOBAL });
}

static bool take(struct cursor *cur, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_remaining(cur) >= size && memcmp(cur->at, bytes, size) == 0 &&
	       cursor_bytes(cur, size);
}

static const char *x86_stub_name(const struct plt *plt, struct cursor cur, uint64_t address)
{
	const uint8_t *start = cur.at;

	if (!take(&cur, "\xf3\x0f\x1e\xfa")) /* endbr64 */
		take(&cur, "\xf3\x0f\x1e\xfb");
	if (take(&cur, "\x68")) { /* push: the half of a split stub that binds lazily */
		uint32_t index = cursor_u32(&cur);

		if (plt->file->header.e_machine == EM_386)
			index /= sizeof(Elf32_Rel);
		return index < plt->lazy->len ? plt->lazy->pdata[index] : NULL;
	}
	if (take(&cur, "\x41\xbb")) /* mov $index,%r11d */
		cursor_u32(&cur);
	take(&cur, "\xf2"); /* bnd */
	if (take(&cur, "\xff\xa3"))
		return intmap_pointer(&plt->names, (uint32_t)(plt->got + cursor_u32(&cur)));
	if (!take(&cur, "\xff\x25"))
		return NULL;

	uint32_t operand = cursor_u32(&cur);

	if (plt->file->header.e_machine == EM_386)
		return intmap_pointer(&plt->names, operand);
	return intmap_pointer(&plt->names, address + (uint64_t)(cur.at - start + (int32_t)operand));
}

static void add_x86_stubs(struct plt *plt, const GElf_Shdr *header, struct cursor cur)
{
	/* A stub that is a bare jump and two bytes of padding takes 8 bytes, all others 16. */
	bool narrow = cursor_remaining(&cur) >= 8 && cur.at[0] == 0xff &&
		      (cur.at[6] == 0x66 || cur.at[6] == 0xcc);
	uint32_t size = narrow || header->sh_entsize == 8 ? 8 : 16;

	for (uint64_t address = header->sh_addr; cursor_remaining(&cur) >= size; address += size)
		add_stub(plt, address, size, x86_stub_name(plt, cursor_slice(&cur, size), address));
}

/* [bti c;] adrp x16, page; ldr x17, [x16, offset]; add; br */
static void add_aarch64_stubs(struct plt *plt, const GElf_Shdr *header, struct cursor cur)
{
	uint32_t before = 0, adrp = cursor_u32(&cur);

	for (uint64_t address = header->sh_addr; cursor_remaining(&cur) >= 4; address += 4) {
		uint32_t load = cursor_u32(&cur);

		if ((adrp & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211) {
			uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
			uint64_t slot = (address & ~UINT64_C(0xfff)) +
					(uint64_t)((int64_t)(int32_t)(pages << 11) * 2) +
					(load >> 10 & 0xfff) * 8;
			uint32_t landing = before == 0xd503245f ? 4 : 0;

			add_stub(plt, address - landing, 16 + landing,
				 intmap_pointer(&plt->names, slot));
		}
		before = adrp;
		adrp = load;
	}
}

static void add_stubs(struct plt *plt, const struct elf_section *section)
{
	Elf_Data *data = elf_file_load(plt->file, section->handle);
	unsigned machine = plt->file->header.e_machine;

	if (data && machine == EM_AARCH64)
		add_aarch64_stubs(plt, &section->header, cursor_over(data->d_buf, data->d_size));
	else if (data && (machine == EM_X86_64 || machine == EM_386))
		add_x86_stubs(plt, &section->header, cursor_over(data->d_buf, data->d_size));
}

void plt_add_symbols(struct elf_file *file, const struct intmap *resolvers, struct symtab *symtab)
{
	g_autoptr(GPtrArray) lazy = g_ptr_array_new();
	struct plt plt = { .file = file, .symtab = symtab, .resolvers = resolvers, .lazy = lazy };
	struct elf_section section;
	bool eager = elf_file_section_named(file, ".plt.got", &section) ||
		     elf_file_section_named(file, ".iplt", &section);

	if (elf_file_section_named(file, ".got.plt", &section) ||
	    elf_file_section_named(file, ".got", &section))
		plt.got = section.header.sh_addr;
	elf_file_table(file, SHT_DYNSYM, &plt.dynsym);
	for (section.handle = NULL; elf_file_next_section(file, &section);) {
		bool is_lazy = g_str_has_suffix(section.name, ".plt");

		if ((section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL) &&
		    section.header.sh_flags & SHF_ALLOC && (is_lazy || eager))
			read_relocations(&plt, &section, is_lazy);
	}
	for (section.handle = NULL; elf_file_next_section(file, &section);) {
		if (plt_is_section_name(section.name))
			add_stubs(&plt, &section);
	}
	intmap_deinit(&plt.names);
}
