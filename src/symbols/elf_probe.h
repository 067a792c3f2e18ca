/*
 * Names a few addresses of a large program without loading its table, most of which is strings.
 * It answers only where the loaded table would surely say the same.
 */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

struct elf_probe;

/* NULL for a file that has no plain symtab. The file must outlive it. */
struct elf_probe *elf_probe_create(const struct elf_file *file);
void elf_probe_destroy(struct elf_probe *probe);

/* NULL where the whole table must be asked. The symbol lasts as long as the probe. */
const struct symbol *elf_probe_find(struct elf_probe *probe, uint64_t address);
