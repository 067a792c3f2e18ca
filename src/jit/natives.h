/* The ELF files that a live process has mapped, and their functions at their run-time addresses. */
#pragma once

#include "base/notices.h"
#include "symbols/mapped_elf.h"

struct native_function {
	uint64_t address;
	uint32_t size;
	const char *name; /* not demangled */
	const char *file;
};

struct natives;

/* Files are opened on first use. The view must outlive the result, but the mappings need not. */
struct natives *natives_create(const struct process_view *view, const GArray *mappings);

/* The same for the running kernel and its modules, from kallsyms. */
struct natives *natives_of_kernel(struct notices *notices);

void natives_destroy(struct natives *natives);
DEFINE_SCOPED(natives, natives_destroy)

/* The function's strings live as long as `natives`, here and below. */
bool natives_find(struct natives *natives, uint64_t address, struct native_function *function);

/* An array of every struct native_function, by address. */
GArray *natives_list(struct natives *natives);
