/* One ELF file as libelf reads it, with limits on what a hostile one can make us allocate. */
#pragma once

#include "base/error.h"
#include "base/scoped.h"
#include "symbols/build_id.h"

#include <gelf.h>

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	struct build_id build_id;
	int fd;	      /* or -1 */
	char *memory; /* where there is no descriptor */
	GSList *inflated;
	uint64_t size;
	uint64_t modified;  /* by the wall clock, when it was opened; or 0 */
	uint64_t allowance; /* how many more bytes of sections may be loaded */
};

struct elf_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

/* A symbol table and its strings. */
struct elf_table {
	Elf_Data *symbols;
	size_t count;
	bool wide;
	const char *strings;
	size_t strings_size;
};

/* Both take over what they are given, also on failure. `name` is for messages. */
struct elf_file *elf_file_open(int fd, const char *name, GError **error);
struct elf_file *elf_file_adopt(char *memory, size_t size, const char *name, GError **error);

void elf_file_destroy(struct elf_file *file);
DEFINE_SCOPED(elf_file, elf_file_destroy)

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size);

/* Whether it has been written to since it was opened. */
bool elf_file_has_changed(const struct elf_file *file);

enum {
	STAMP_UNKNOWN = 2 /* no file has it */
};

/* An odd number made from its size and date, which tells it from what its inode held before. */
uint32_t elf_file_stamp(const struct elf_file *file);

/* Walks the sections: start with a zeroed one. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);

/* These two pass over sections that have no bytes in the file. */
bool elf_file_section_named(const struct elf_file *file, const char *name,
			    struct elf_section *section);
bool elf_file_section_of_type(const struct elf_file *file, unsigned type,
			      struct elf_section *section);

/* A section's contents, uncompressed, which last as long as the file. NULL where there are none. */
Elf_Data *elf_file_load(struct elf_file *file, Elf_Scn *section);
Elf_Data *elf_file_load_named(struct elf_file *file, const char *name);

/* Whether all of it could be loaded, unlike a file of holes. libdw sets no limit of its own. */
bool elf_file_is_dense(const struct elf_file *file);

/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
bool elf_file_table(struct elf_file *file, unsigned type, struct elf_table *table);

/* Gives the symbol's name, which is "" for a symbol that has none or does not exist. */
static inline const char *elf_table_symbol(const struct elf_table *table, size_t index,
					   GElf_Sym *symbol)
{
	*symbol = (GElf_Sym){ 0 };
	if (index >= table->count)
		return "";
	if (table->wide)
		*symbol = ((const Elf64_Sym *)table->symbols->d_buf)[index];
	else
		gelf_getsym(table->symbols, (int)index, symbol);
	return symbol->st_name < table->strings_size ? table->strings + symbol->st_name : "";
}
