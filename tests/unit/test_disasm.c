/* Given MACHINE and att or intel, it lists how we differ from the objdump text on its input. */
#include "unit.h"

#include "disasm/stubs.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

static struct instruction decode(unsigned machine, const char *bytes, size_t size)
{
	scoped(disassembler) disassembler = disassembler_create(machine, SYNTAX_ATT, NULL);
	struct instruction instruction;

	disassembler_decode(disassembler, (const uint8_t *)bytes, size, 0x1000, &instruction);
	return instruction;
}

TEST(flow_and_addresses)
{
	static const struct {
		unsigned machine;
		enum instruction_flow flow;
		const char *bytes;
		size_t size;
		uint64_t target, reference;
		const char *text;
	} cases[] = {
		{ EM_X86_64, FLOW_CALL, "\xe8\x10\0\0\0", 5, 0x1015, 0, "call   0x1015" },
		{ EM_X86_64, FLOW_CALL, "\xff\xd0", 2, 0, 0, "call   *%rax" },
		{ EM_X86_64, FLOW_BRANCH, "\x74\xfe", 2, 0x1000, 0, "je     0x1000" },
		{ EM_X86_64, FLOW_JUMP, "\xff\x25\x10\0\0\0", 6, 0, 0x1016, "jmp    *0x10(%rip)" },
		{ EM_X86_64, FLOW_RETURN, "\xc3", 1, 0, 0, "ret" },
		{ EM_X86_64, FLOW_DATA, "\xe8", 1, 0, 0, ".byte 0xe8" },
		{ EM_386, FLOW_NEXT, "\x40", 1, 0, 0, "inc    %eax" },
		{ EM_AARCH64, FLOW_CALL, "\xff\xff\xff\x97", 4, 0xffc, 0, "bl      0xffc" },
		{ EM_AARCH64, FLOW_BRANCH, "\x40\0\0\xb4", 4, 0x1008, 0, "cbz     x0, 0x1008" },
		{ EM_AARCH64, FLOW_NEXT, "\0\0\0\xb0", 4, 0, 0x2000, "adrp    x0, 0x2000" },
		{ EM_AARCH64, FLOW_RETURN, "\xc0\x03\x5f\xd6", 4, 0, 0, "ret" },
		{ EM_AARCH64, FLOW_DATA, "\xff\xff\xff\xff", 4, 0, 0, ".inst 0xffffffff" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct instruction got = decode(cases[i].machine, cases[i].bytes, cases[i].size);

		assert_string_equal(got.text, cases[i].text);
		assert_int_equal(got.size, cases[i].size);
		assert_int_equal(got.flow, cases[i].flow);
		assert_int_equal(got.target, cases[i].target);
		assert_int_equal(got.reference, cases[i].reference);
	}
}

TEST(where_stubs_jump)
{
	static const struct {
		unsigned machine;
		const char *bytes;
		size_t size;
		struct stub_jump jump; /* zero for none */
	} cases[] = {
		{ EM_X86_64, "\xe9\x10\0\0\0", 5, { 0x1015 } },
		/* mov 8(%rip),%rax; decw (%rax); je; jmp *0x20(%rip) */
		{ EM_X86_64,
		  "\x48\x8b\x05\x08\0\0\0\x66\xff\x08\x74\x06\xff\x25\x20\0\0\0",
		  18,
		  { 0x1032, true } },
		/* movabs $0x7f00000001,%r11; jmp *%r11, and then the same through %rbx */
		{ EM_X86_64, "\x49\xbb\x01\0\0\0\x7f\0\0\0\x41\xff\xe3", 13, { 0x7f00000001 } },
		{ EM_X86_64, "\x49\xbb\x01\0\0\0\x7f\0\0\0\xff\xe3", 12 },
		{ EM_X86_64, "\xe8\x10\0\0\0\xe9\x10\0\0\0", 10 },
		{ EM_X86_64, "\x90\xe9\x10", 3 },
		/* ldr x10, 0x5000; ldr x12, 0x5008; br x10 */
		{ EM_AARCH64,
		  "\x0a\0\x02\x58\x2c\0\x02\x58\x40\x01\x1f\xd6",
		  12,
		  { 0x5000, true } },
		/* ldr x11, 0xff8; br x11 */
		{ EM_AARCH64, "\xcb\xff\xff\x58\x60\x01\x1f\xd6", 8, { 0xff8, true } },
		{ EM_AARCH64, "\x04\0\0\x14", 4, { 0x1010 } },
		{ EM_AARCH64, "\xc0\x03\x5f\xd6", 4 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct stub_jump jump;
		bool found = disasm_stub_jump(cases[i].machine, (const uint8_t *)cases[i].bytes,
					      cases[i].size, 0x1000, &jump);

		assert_int_equal(found ? jump.address : 0, cases[i].jump.address);
		assert_int_equal(found && jump.through_memory, cases[i].jump.through_memory);
	}
}

TEST(random_bytes_always_move_on)
{
	const unsigned machines[] = { EM_X86_64, EM_386, EM_AARCH64 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint8_t bytes[50001];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)g_rand_int(random);
	for (size_t i = 0; i < 2 * G_N_ELEMENTS(machines); i++) {
		scoped(disassembler) disassembler = disassembler_create(
			machines[i / 2], i % 2 ? SYNTAX_ATT : SYNTAX_INTEL, NULL);
		struct instruction got;

		for (size_t at = 0; at < sizeof(bytes); at += got.size) {
			disassembler_decode(disassembler, bytes + at, sizeof(bytes) - at, at, &got);
			assert_in_range(got.size, 1, sizeof(bytes) - at);
			assert_true(g_ascii_isalpha(got.text[0]) || got.flow == FLOW_DATA);
			if (got.target)
				assert_int_equal(g_ascii_strtoull(strrchr(got.text, ' '), NULL, 0),
						 got.target);
		}
	}
}

/* Without blanks and comments, and with 0x before an address that objdump follows with a name. */
static char *normalise(const char *text, bool x86)
{
	g_autofree char *copy = g_strndup(text, strcspn(text, x86 ? "#\n" : "/\n"));
	GString *bare = g_string_new(NULL);
	char *name = strstr(copy, " <"), *address = NULL;

	if (name) {
		*name = '\0';
		for (address = name; address > copy && !g_ascii_isspace(address[-1]);)
			address--;
	}
	for (const char *at = copy; *at; at++) {
		if (at == address)
			g_string_append(bare, "0x");
		if (!g_ascii_isspace(*at))
			g_string_append_c(bare, *at);
	}
	return g_string_free(bare, false);
}

/* "  26010:\tff 25 ea 0f \tjmp ...". Gives whether the line is an instruction. */
static bool compare_line(struct disassembler *disassembler, const char *line, bool x86)
{
	g_auto(GStrv) fields = g_strsplit(line, "\t", 3);
	uint8_t bytes[32] = { 0 };
	size_t size = 0;
	struct instruction got;

	if (g_strv_length(fields) < 3 || strstr(fields[2], "(bad)") || fields[2][0] == '.')
		return false;
	for (char *at = fields[1]; size < 16 && g_ascii_isxdigit(*at); at += *at == ' ') {
		uint64_t value = g_ascii_strtoull(at, &at, 16);

		for (unsigned i = 0; i < (x86 ? 1 : 4); i++)
			bytes[size++] = (uint8_t)(value >> 8 * i);
	}
	disassembler_decode(disassembler, bytes, sizeof(bytes), g_ascii_strtoull(line, NULL, 16),
			    &got);

	g_autofree char *theirs = normalise(fields[2], x86), *ours = normalise(got.text, x86);

	if (got.size != size || strcmp(theirs, ours) != 0)
		printf("%s\t%s\t%s\t%s", got.size != size ? "size" : "text", g_strstrip(fields[1]),
		       got.text, fields[2]);
	return true;
}

static int compare_with_objdump(const char *machine_name, const char *syntax)
{
	unsigned machine = disasm_machine_named(machine_name);
	scoped(disassembler) disassembler =
		disassembler_create(machine, syntax[0] == 'i' ? SYNTAX_INTEL : SYNTAX_ATT, NULL);
	char line[4096];
	size_t count = 0;

	while (fgets(line, sizeof(line), stdin))
		count += compare_line(disassembler, line, machine != EM_AARCH64);
	printf("%zu\n", count);
	return 0;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flow_and_addresses),
		cmocka_unit_test(where_stubs_jump),
		cmocka_unit_test(random_bytes_always_move_on),
	};

	if (argc == 3)
		return compare_with_objdump(argv[1], argv[2]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
