#include "symbols/go_table.h"

#include "base/search.h"

#define MAGIC_OF_1_18 UINT32_C(0xfffffff0)
#define MAGIC_OF_1_20 UINT32_C(0xfffffff1)

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	LONGEST_NAME = 4096,
};

static struct cursor from_offset(struct cursor all, uint64_t offset)
{
	cursor_bytes(&all, offset);
	return all;
}

/* The list has two words for each function: its start, and the offset of its record. */
static uint32_t listed(const struct go_table *table, size_t index, size_t word)
{
	struct cursor list = from_offset(table->functions, (2 * index + word) * sizeof(uint32_t));

	return cursor_u32(&list);
}

/*
 * The address is left out by newer linkers, and by those that make it a relocation. It is that of
 * .text where the functions fill that section, as they do unless C code was linked in.
 */
static uint64_t find_text(const struct elf_file *file, const struct go_table *table)
{
	struct elf_section text;

	return elf_file_section_named(file, ".text", &text) &&
			       text.header.sh_size - listed(table, table->count, 0) < 32
		       ? text.header.sh_addr
		       : 0;
}

bool go_table_open(struct elf_file *file, struct go_table *table)
{
	Elf_Data *data = elf_file_load_named(file, ".gopclntab")
				 ?: elf_file_load_named(file, ".data.rel.ro.gopclntab");
	const struct cursor all = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
	struct cursor header = all;
	uint32_t magic = cursor_u32(&header);

	cursor_bytes(&header, 3);
	if ((magic != MAGIC_OF_1_18 && magic != MAGIC_OF_1_20) ||
	    cursor_u8(&header) != sizeof(uint64_t))
		return false;

	uint64_t count = cursor_u64(&header);

	cursor_u64(&header); /* the number of source files */
	table->text = cursor_u64(&header);
	table->names = from_offset(all, cursor_u64(&header));
	cursor_bytes(&header, 2 * sizeof(uint64_t)); /* two tables of source files */
	table->values = from_offset(all, cursor_u64(&header));
	table->functions = from_offset(all, cursor_u64(&header));
	table->flags_offset = magic == MAGIC_OF_1_18 ? 37 : 41;
	table->count = (uint32_t)count;
	if (header.overrun || count >= cursor_remaining(&table->functions) / sizeof(uint64_t))
		return false;
	table->text = table->text ?: find_text(file, table);
	return table->text;
}

static bool read_function(const struct go_table *table, size_t index, struct go_function *function)
{
	const struct cursor record = from_offset(table->functions, listed(table, index, 1));
	struct cursor fields = record, flags = from_offset(record, table->flags_offset);
	uint32_t start = cursor_u32(&fields), end = listed(table, index + 1, 0);
	struct cursor name = from_offset(table->names, cursor_u32(&fields));

	cursor_bytes(&fields, 2 * sizeof(uint32_t));

	uint32_t frame_sizes = cursor_u32(&fields);
	uint8_t bits = cursor_u8(&flags);

	*function = (struct go_function){
		.start = table->text + start,
		.size = end - start,
		.name = (const char *)name.at,
		.is_outermost = bits & FLAG_TOP_FRAME,
		.switches_stacks = bits & FLAG_WRITES_SP,
		.frame_sizes = frame_sizes ? from_offset(table->values, frame_sizes)
					   : cursor_over(NULL, 0),
	};
	return !flags.overrun && start == listed(table, index, 0) && start < end &&
	       cursor_remaining(&name) &&
	       memchr(name.at, 0, MIN(cursor_remaining(&name), LONGEST_NAME));
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
	size_t after =
		search_first(i, 0, table->count, listed(table, i, 0) > address - table->text);

	return after && read_function(table, after - 1, function) &&
	       address - function->start < function->size;
}

void go_table_add_symbols(const struct go_table *table, struct symtab *symtab)
{
	for (size_t i = 0; i < table->count; i++) {
		struct go_function function;

		if (read_function(table, i, &function) && *function.name)
			symtab_add(symtab, &(struct symbol){ function.start, function.name,
							     function.size, STB_GLOBAL });
	}
}
