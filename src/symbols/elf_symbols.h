/* Fills a symbol table from the tables of ELF files. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/*
 * A finished table for `file`. `companion`, its debug file or NULL, stands in for a symtab that
 * was stripped. The names last as long as both files.
 */
struct symtab *elf_symbols_load(struct elf_file *file, struct elf_file *companion);
