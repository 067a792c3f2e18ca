#include "runtime/gdbjit/search.h"

#include "base/intmap.h"
#include "remote/mapped_elf.h"

#include <sys/mman.h>

#define DESCRIPTOR "__jit_debug_descriptor"

enum {
	/* A larger table of names would take longer to read than a turn may. */
	LARGEST_NAMES = 48 << 20,
};

struct gdb_search {
	const struct jit_target *target;
	bool is_stale;
	GArray *mappings; /* or NULL */
	guint next;
	struct intmap searched; /* by the start of a mapping and its inode */
};

struct gdb_search *gdb_search_create(const struct jit_target *target)
{
	return g_memdup2(&(struct gdb_search){ target, .is_stale = true },
			 sizeof(struct gdb_search));
}

void gdb_search_destroy(struct gdb_search *search)
{
	g_clear_pointer(&search->mappings, g_array_unref);
	intmap_deinit(&search->searched);
	g_free(search);
}

void gdb_search_renew(struct gdb_search *search)
{
	search->is_stale = true;
}

bool gdb_search_is_over(const struct gdb_search *search)
{
	return !search->is_stale && !search->mappings;
}

/* Nearly no file has the name, which a search of the names alone shows quickly. */
static bool may_have_descriptor(struct elf_file *file)
{
	struct elf_section names = { 0 };
	Elf_Data *data = elf_file_section_named(file, ".strtab", &names) &&
					 names.header.sh_size <= LARGEST_NAMES
				 ? elf_file_load(file, names.handle)
				 : NULL;

	return data && memmem(data->d_buf, data->d_size, DESCRIPTOR, sizeof(DESCRIPTOR));
}

/* A library that has LLVM linked into it, as Numba's has, need not export the descriptor. */
static uint64_t find_in_file(const struct jit_target *target, const struct process_mapping *mapping)
{
	uint64_t bias;
	scoped(elf_image) image = mapped_elf_open(target->handle, mapping, &bias, NULL);
	struct elf_file *file = image ? elf_image_file(image) : NULL;
	struct elf_table table;
	uint64_t address;

	if (!file || file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return 0;
	if (elf_image_export(image, DESCRIPTOR, &address))
		return bias + address;
	if (!may_have_descriptor(file) || !elf_file_table(file, SHT_SYMTAB, &table))
		return 0;
	for (size_t i = 0; i < table.count; i++) {
		GElf_Sym symbol;
		const char *name = elf_table_symbol(&table, i, &symbol);

		if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
		    strcmp(name, DESCRIPTOR) == 0)
			return bias + symbol.st_value;
	}
	return 0;
}

static bool is_new_code_file(struct gdb_search *search, const struct process_mapping *mapping)
{
	if (!(mapping->protection & PROT_EXEC) || !mapping->inode ||
	    path_is_anonymous(mapping->path))
		return false;

	struct intmap_slot *slot =
		intmap_claim(&search->searched, hash_u64(mapping->start) + mapping->inode);
	bool is_new = !slot->value;

	slot->value = true;
	return is_new;
}

uint64_t gdb_search_next(struct gdb_search *search)
{
	if (!search->mappings) {
		search->mappings = process_mappings(search->target->handle->pid, NULL);
		search->is_stale = false;
		search->next = 0;
	}
	while (search->mappings && search->next < search->mappings->len) {
		const struct process_mapping *mapping =
			&g_array_index(search->mappings, struct process_mapping, search->next++);

		if (is_new_code_file(search, mapping))
			return find_in_file(search->target, mapping);
	}
	g_clear_pointer(&search->mappings, g_array_unref);
	return 0;
}
