/* The kernel's symbols, from /proc/kallsyms or a copy of it. */
#pragma once

#include "base/error.h"
#include "base/notices.h"
#include "symbols/symtab.h"

#define KALLSYMS_PATH "/proc/kallsyms"

struct kallsyms;

/* Fails with ERROR_DENIED, and the cure, where every address is zero. */
struct kallsyms *kallsyms_load(const char *path, struct notices *notices, GError **error);
void kallsyms_destroy(struct kallsyms *kallsyms);
DEFINE_SCOPED(kallsyms, kallsyms_destroy)

/* The kernel's and the modules' together. No symbol reaches past the end of its module. */
const struct symtab *kallsyms_symbols(const struct kallsyms *kallsyms);

/* The module that a symbol of this table is in, without brackets, or NULL. */
const char *kallsyms_module(const struct kallsyms *kallsyms, const struct symbol *symbol);

/* The address of a name, which may be an alias such as _text; 0 where there is none. */
uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name);

/* The same, reading the file only as far as that name: the whole takes the kernel 60 ms. */
uint64_t kallsyms_peek(const char *path, const char *name);
