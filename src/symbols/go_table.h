/*
 * The table of functions that Go's linker leaves in every program, even a stripped one. This reads
 * the form that it has had since Go 1.18.
 */
#pragma once

#include "base/cursor.h"
#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/* It points into the file's sections. */
struct go_table {
	uint64_t text; /* the address that functions count from */
	uint32_t count;
	uint8_t flags_offset; /* in the record of a function */
	struct cursor names;
	struct cursor values;
	struct cursor functions;
};

struct go_function {
	uint64_t start;
	uint32_t size;
	const char *name;
	bool is_outermost;
	bool switches_stacks;
	struct cursor frame_sizes; /* by address, in steps of one byte on x86 */
};

/* False for a file that has no such table. */
bool go_table_open(struct elf_file *file, struct go_table *table);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

void go_table_add_symbols(const struct go_table *table, struct symtab *symtab);
