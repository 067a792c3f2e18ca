/* Decides by their instructions which of several bodies a sample can have been in. */
#pragma once

#include "code/body.h"

/* What an address of a stack is. */
enum address_role {
	ROLE_INSTRUCTION, /* the sample's own: an instruction begins there */
	ROLE_RETURN,	  /* a caller, as the kernel gives it: a call ends before it */
	ROLE_CALL_END, /* a caller, as we unwind it: a call's last byte, or where a signal came */
};

/* A bit for each of the `candidates` whose instructions allow for the address, or are unknown. */
uint32_t evidence_of_instructions(const struct code_body *several, uint64_t address,
				  enum address_role role, unsigned machine);

/*
 * A bit for each candidate that begins where the direct call before `return_address` leads. If none
 * does, as when the call was made through a register or a stub, all bits are set.
 */
uint32_t evidence_of_caller(const struct code_body *several, const struct code_body *caller,
			    uint64_t return_address, unsigned machine);
