/*
 * Reads the x86-64 code with which the compiler inlines the method behind a delegate:
 *
 *		mov  rax, entry
 *		cmp  [delegate+0x18], rax	the guard: is it the expected method?
 *		jne  other
 *		...				that method, inlined
 *	join:	...
 *
 *	other:	mov  rdi, [delegate+8]
 *		call [delegate+0x18]
 *		jmp  join
 */
#pragma once

#include "base/cursor.h"
#include "remote/reader.h"

#ifdef __x86_64__
#define RUNS_X86 true
#else
#define RUNS_X86 false
#endif

/* Offsets in a body. */
struct code_range {
	uint32_t start;
	uint32_t end;
};

struct guard {
	uint32_t offset;
	uint64_t entry;		   /* the address of the expected method's entry stub */
	struct code_range inlined; /* up to the join, or to a jump away */
	uint32_t join;
	bool is_tested_ahead; /* the same test is made elsewhere, with no call to fall back on */
};

/* An array of the guards in a body. */
GArray *delegate_code_guards(struct cursor body);

/* The id of the method that an entry stub belongs to, or 0. */
uint64_t delegate_code_method(struct remote_reader *reader, uint64_t entry);

/*
 * Looks within a range for code that computes as `original` does, in whatever registers. The result
 * is empty where there is none, or the original has fewer than `fewest` operations.
 */
struct code_range delegate_code_find_copy(struct cursor body, struct code_range original,
					  struct code_range within, unsigned fewest);
