#include "disasm/architecture.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

static const struct {
	const char *name;
	unsigned machine;
	const struct architecture *architecture;
} machines[] = {
	{ "x86_64", EM_X86_64, &x86_architecture },
	{ "amd64", EM_X86_64, &x86_architecture },
	{ "i386", EM_386, &x86_architecture },
	{ "i486", EM_386, &x86_architecture },
	{ "i586", EM_386, &x86_architecture },
	{ "i686", EM_386, &x86_architecture },
	{ "aarch64", EM_AARCH64, &aarch64_architecture },
	{ "arm64", EM_AARCH64, &aarch64_architecture },
};

struct disassembler {
	const struct architecture *architecture;
	void *state;
};

struct disassembler *disassembler_create(unsigned machine, enum disasm_syntax syntax,
					 GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		if (machines[i].machine != machine)
			continue;

		struct disassembler made = {
			machines[i].architecture,
			machines[i].architecture->create(machine, syntax, error),
		};

		return made.state ? g_memdup2(&made, sizeof(made)) : NULL;
	}
	error_set(error, ERROR_UNSUPPORTED,
		  "cannot disassemble code for ELF machine %u: only x86-64, i386 and aarch64",
		  machine);
	return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
	if (disassembler)
		disassembler->architecture->destroy(disassembler->state);
	g_free(disassembler);
}

void disassembler_decode(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
			 uint64_t address, struct instruction *instruction)
{
	*instruction = (struct instruction){ .address = address };
	if (disassembler->architecture->decode(disassembler->state, bytes, size, instruction))
		return;
	*instruction = (struct instruction){ .address = address, .size = 1, .flow = FLOW_DATA };
	if (disassembler->architecture->unit == 4 && size >= 4) {
		instruction->size = 4;
		snprintf(instruction->text, sizeof(instruction->text), ".inst 0x%02x%02x%02x%02x",
			 bytes[3], bytes[2], bytes[1], bytes[0]);
	} else {
		snprintf(instruction->text, sizeof(instruction->text), ".byte 0x%x", bytes[0]);
	}
}

unsigned disasm_native_machine(void)
{
#if defined(__x86_64__)
	return EM_X86_64;
#elif defined(__i386__)
	return EM_386;
#elif defined(__aarch64__)
	return EM_AARCH64;
#else
	return EM_NONE;
#endif
}

unsigned disasm_machine_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		if (strcmp(machines[i].name, name) == 0)
			return machines[i].machine;
	}
	return EM_NONE;
}
