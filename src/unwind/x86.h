/* DWARF's numbers for the registers of x86-64. */
#pragma once

enum x86_register {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R11 = 11,
	R13 = 13,
	X86_REGISTER_COUNT = 16, /* of the general ones */
	RIP = 16,
};
