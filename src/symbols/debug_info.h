/* Source lines and inlined functions from DWARF. A compilation unit is indexed on first use. */
#pragma once

#include "symbols/debug_file.h"

#include <elfutils/libdw.h>

enum {
	MOST_INLINED = 128
};

struct source_place {
	const char *inlined; /* demangled; NULL for the function that the symbol table names */
	const char *file;    /* or NULL */
	uint32_t line;	     /* or 0 */
	bool approximate;    /* the line is only a nearby one */
};

/* Where an address comes from: the innermost inlined function, then the places that called it. */
struct source_chain {
	size_t count;	/* at least 1 */
	uint64_t until; /* the same holds for the addresses below this one */
	struct source_place places[MOST_INLINED];
};

struct debug_info;

/* NULL for a file without DWARF. `file` must outlive the result. */
struct debug_info *debug_info_create(struct elf_file *file, const struct debug_search *search);
void debug_info_destroy(struct debug_info *info);

/* For call frame information in .debug_frame. */
Dwarf *debug_info_dwarf(const struct debug_info *info);

/*
 * `info` may be NULL. The strings last as long as it does, and equal ones are the same pointer.
 * Without `lines` only the inlined functions are given, which is much faster.
 */
void debug_info_find(struct debug_info *info, uint64_t address, bool lines,
		     struct source_chain *chain);
