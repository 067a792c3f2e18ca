#include "symbols/elf_probe.h"

#include "base/huge_pages.h"

enum {
	/* Each takes a pass over the symbols, so beyond these the table is the faster way. */
	MOST_FUNCTIONS = 100,
	MOST_ALIASES = 16,
	LARGEST_TABLE = 256 << 20,
	LONGEST_NAME = 4096,
};

struct elf_probe {
	const struct elf_file *file;
	GElf_Shdr strings;
	Elf64_Sym *symbols;
	size_t count;
	GPtrArray *found; /* a symtab for each function */
};

struct elf_probe *elf_probe_create(const struct elf_file *file)
{
	const uint8_t own_order = G_BYTE_ORDER == G_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB;
	struct elf_section table;
	GElf_Shdr strings;

	if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    file->header.e_ident[EI_DATA] != own_order ||
	    !elf_file_section_of_type(file, SHT_SYMTAB, &table) ||
	    !gelf_getshdr(elf_getscn(file->elf, table.header.sh_link), &strings) ||
	    (table.header.sh_flags | strings.sh_flags) & SHF_COMPRESSED)
		return NULL;

	size_t size = table.header.sh_size;
	g_autofree Elf64_Sym *symbols = size <= MIN(LARGEST_TABLE, file->size)
						? prefer_huge_pages(g_malloc(size), size)
						: NULL;

	if (!symbols || !elf_file_read(file, table.header.sh_offset, symbols, size))
		return NULL;

	struct elf_probe probe = { file, strings, g_steal_pointer(&symbols),
				   size / sizeof(*symbols),
				   g_ptr_array_new_with_free_func((GDestroyNotify)symtab_destroy) };

	return g_memdup2(&probe, sizeof(probe));
}

void elf_probe_destroy(struct elf_probe *probe)
{
	g_ptr_array_unref(probe->found);
	g_free(probe->symbols);
	g_free(probe);
}

static bool add_function(const struct elf_probe *probe, const Elf64_Sym *symbol, struct symtab *to)
{
	char name[LONGEST_NAME];
	size_t room = probe->strings.sh_size - MIN(probe->strings.sh_size, symbol->st_name);
	size_t size = MIN(room, sizeof(name));

	if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_size ||
	    symbol->st_size > UINT32_MAX ||
	    !elf_file_read(probe->file, probe->strings.sh_offset + symbol->st_name, name, size) ||
	    !memchr(name, '\0', size) || !name[0])
		return false;
	symtab_add(to,
		   &(struct symbol){ symbol->st_value, symtab_keep_name(to, name),
				     (uint32_t)symbol->st_size, ELF64_ST_BIND(symbol->st_info) });
	return true;
}

/* Those that start last, at or below an address. Gives their number, which may exceed the room. */
static size_t find_nearest(const struct elf_probe *probe, uint64_t address,
			   const Elf64_Sym *nearest[MOST_ALIASES])
{
	uint64_t distance = address;
	size_t count = 0;

	for (const Elf64_Sym *symbol = probe->symbols; symbol < probe->symbols + probe->count;
	     symbol++) {
		if (G_LIKELY(address - symbol->st_value > distance) ||
		    symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
			continue;
		count = address - symbol->st_value < distance ? 0 : count;
		distance = address - symbol->st_value;
		nearest[count++ % MOST_ALIASES] = symbol;
	}
	return count;
}

const struct symbol *elf_probe_find(struct elf_probe *probe, uint64_t address)
{
	const Elf64_Sym *nearest[MOST_ALIASES];

	for (guint i = 0; i < probe->found->len; i++) {
		const struct symbol *known = symtab_find(probe->found->pdata[i], address);

		if (known && known->start == address)
			return known;
	}

	size_t count =
		probe->found->len < MOST_FUNCTIONS ? find_nearest(probe, address, nearest) : 0;
	struct symtab *aliases = symtab_create();
	bool plain = count && count <= MOST_ALIASES;

	for (size_t i = 0; plain && i < count; i++)
		plain = add_function(probe, nearest[i], aliases);
	if (!plain) {
		symtab_destroy(aliases);
		return NULL;
	}
	symtab_finish(aliases);
	g_ptr_array_add(probe->found, aliases);
	return symtab_find(aliases, address);
}
