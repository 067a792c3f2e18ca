/* Finds the debug information that was split off a program. */
#pragma once

#include "symbols/elf_file.h"

struct debug_search {
	const char *path;  /* of the program, in its own root */
	const char *symfs; /* or NULL */
};

/* By build id, then by .gnu_debuglink. It is checked to belong to `file`. NULL for none. */
struct elf_file *debug_file_find(struct elf_file *file, const struct debug_search *search);

/* MiniDebugInfo: the symbols that Fedora and others compress into .gnu_debugdata, or NULL. */
struct elf_file *debug_file_embedded(struct elf_file *file);
