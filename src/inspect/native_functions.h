/*
 * The ELF files that a running process has mapped, and their functions at their run-time
 * addresses.
 */
#pragma once

#include "base/notices.h"
#include "remote/mapped_elf.h"

struct native_function {
	uint64_t address;
	uint32_t size;
	const char *name; /* not demangled */
	const char *file;
};

struct native_functions;

/* Files are opened on first use. The handle must outlive the result, but the mappings need not. */
struct native_functions *native_functions_create(const struct process_handle *handle,
						 const GArray *listed);

/* The same for the running kernel and its modules, from kallsyms. */
struct native_functions *native_functions_of_kernel(struct notices *notices);

void native_functions_destroy(struct native_functions *natives);
DEFINE_SCOPED(native_functions, native_functions_destroy)

/* The function's strings last as long as `natives`, here and below. */
bool native_functions_find(struct native_functions *natives, uint64_t address,
			   struct native_function *function);

/* An array of every struct native_function, by address. */
GArray *native_functions_list(struct native_functions *natives);
