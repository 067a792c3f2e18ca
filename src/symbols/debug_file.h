/* Finds the debug information that was split off a program. */
#pragma once

#include "symbols/elf_file.h"

/* Opens paths as a profiled process sees them. A zeroed struct stands for our own root. */
struct file_root {
	int (*open)(const void *context, const char *path);
	const void *context;
	bool foreign; /* its files are not the ones that we see under those paths */
};

/* A foreign root in which no path can be opened. */
extern const struct file_root unreachable_root;

struct debug_search {
	const char *path;  /* of the program, in its own root */
	const char *symfs; /* or NULL */
	struct file_root root;
	bool offline; /* debuginfod is not to be asked */
};

/*
 * Looks by build id, then by .gnu_debuglink, and then asks debuginfod. Returns only a file that
 * matches `file`, or NULL.
 */
struct elf_file *debug_file_find(struct elf_file *file, const struct debug_search *search);

/* The file that .gnu_debugaltlink names, or NULL. */
struct elf_file *debug_file_shared(struct elf_file *file, const struct debug_search *search);

bool debug_file_has_dwarf(const struct elf_file *file);

/* MiniDebugInfo: the symbols that Fedora and others compress into .gnu_debugdata, or NULL. */
struct elf_file *debug_file_embedded(struct elf_file *file);
