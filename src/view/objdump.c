#include "view/objdump.h"

#include <elf.h>

#define BYTES_COLUMN 21

void objdump_print_heading(struct out *out, const char *file)
{
	out_char(out, '\n');
	out_text(out, file);
	out_printf(out, ":     file format %s\n\n\nDisassembly of section .text:\n",
		   disasm_native_machine() == EM_AARCH64 ? "elf64-littleaarch64" : "elf64-x86-64");
}

/* "7f0010 <name+0x10>". perf would take a comma in the name for the start of another operand. */
static void print_place(struct out *out, struct inspection *inspection, uint64_t address,
			unsigned width)
{
	g_autofree char *name = inspection_describe(inspection, address);

	out_hex(out, address, width, '0');
	if (name) {
		out_string(out, " <");
		out_text(out, g_strdelimit(name, ",", ';'));
		out_char(out, '>');
	}
}

static void print_instruction(struct out *out, const struct objdump_style *style,
			      struct inspection *inspection, const struct instruction *instruction,
			      const uint8_t *bytes)
{
	const char *space = strrchr(instruction->text, ' ');

	if (!style->hide_addresses) {
		out_hex(out, instruction->address, 16, ' ');
		out_char(out, ':');
	}
	out_char(out, '\t');
	if (!style->hide_bytes) {
		for (unsigned i = 0; i < instruction->size; i++)
			out_printf(out, "%02x ", bytes[i]);
		out_repeat(out, ' ', (size_t)MAX(BYTES_COLUMN - 3 * instruction->size, 0));
		out_char(out, '\t');
	}
	if (instruction->target && space) {
		out_bytes(out, instruction->text, (size_t)(space + 1 - instruction->text));
		print_place(out, inspection, instruction->target, 0);
	} else {
		out_string(out, instruction->text);
	}
	if (instruction->reference && !instruction->target) {
		out_string(out, "        # ");
		print_place(out, inspection, instruction->reference, 0);
	}
	out_char(out, '\n');
}

bool objdump_print_range(struct out *out, const struct objdump_style *style,
			 struct inspection *inspection, uint64_t start, uint64_t stop,
			 GError **error)
{
	g_autofree uint8_t *bytes = inspection_read(inspection, start, stop - start, error);
	scoped(disassembler) disassembler =
		bytes ? disassembler_create(disasm_native_machine(), style->syntax, error) : NULL;
	struct instruction instruction;

	if (!disassembler)
		return false;
	out_char(out, '\n');
	print_place(out, inspection, start, 16);
	out_string(out, ":\n");
	for (uint64_t at = start; at < stop; at += instruction.size) {
		disassembler_decode(disassembler, bytes + (at - start), stop - at, at,
				    &instruction);
		print_instruction(out, style, inspection, &instruction, bytes + (at - start));
	}
	return true;
}
