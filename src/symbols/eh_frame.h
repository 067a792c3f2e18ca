/* The functions of a stripped file. Its unwind table still says where each begins and ends. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/*
 * A finished table of the functions in .eh_frame that `named` does not have. Each is called by the
 * file and its start, as in "sort+0x4a20", and is marked `unnamed`.
 */
struct symtab *eh_frame_functions(struct elf_file *file, const char *path,
				  const struct symtab *named);
