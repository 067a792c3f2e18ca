#include "unit.h"

#include "base/files.h"
#include "symbols/demangle.h"
#include "symbols/elf_image.h"
#include "symbols/kallsyms.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

static const char *name_at(const struct symtab *symtab, uint64_t address)
{
	const struct symbol *symbol = symtab_find(symtab, address);

	return symbol ? symbol->name : "none";
}

TEST(aliases_labels_and_nesting)
{
	static const struct symbol symbols[] = {
		{ 0x300, "first_label" },
		{ 0x300, "last" },
		{ 0x100, "weak_and_long", 16, STB_WEAK },
		{ 0x100, "__global", 16, STB_GLOBAL },
		{ 0x100, "plain", 16, STB_GLOBAL },
		{ 0x100, "local_and_long", 16, STB_LOCAL },
		{ 0x200, "outer", 64 },
		{ 0x210, "inner", 8 },
		{ 0x204, "label_in_outer" },
	};
	scoped(symtab) symtab = symtab_create();

	symtab_add_boundary(symtab, 0x340);
	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
		symtab_add(symtab, &symbols[i]);
	symtab_finish(symtab);
	assert_string_equal(name_at(symtab, 0xff), "none");
	assert_string_equal(name_at(symtab, 0x10f), "plain");
	assert_string_equal(name_at(symtab, 0x110), "none");
	assert_string_equal(name_at(symtab, 0x205), "outer");
	assert_string_equal(name_at(symtab, 0x217), "inner");
	assert_string_equal(name_at(symtab, 0x218), "outer");
	assert_string_equal(name_at(symtab, 0x33f), "last");
	assert_string_equal(name_at(symtab, 0x340), "none");
	assert_string_equal(name_at(symtab, UINT64_MAX), "none");
}

TEST(the_index_finds_every_symbol)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	scoped(symtab) symtab = symtab_create();
	size_t count;

	for (int i = 0; i < 20000; i++) {
		uint64_t start = (uint64_t)g_rand_int(random) << g_rand_int_range(random, 4, 33);

		symtab_add(symtab, &(struct symbol){ start, "f", 4 });
	}
	symtab_finish(symtab);

	const struct symbol *symbols = symtab_symbols(symtab, &count);

	assert_true(count > 19900);
	for (size_t i = 0; i < count; i++) {
		assert_ptr_equal(symtab_find(symtab, symbols[i].start + 3), &symbols[i]);
		assert_null(symtab_find(symtab, symbols[i].start + 4));
	}
}

TEST(demangling)
{
	static const char *const cases[][2] = {
		{ "_ZN2v88internal4Heap5SetUpEv.cold", "v8::internal::Heap::SetUp" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "_ZNSt6localeC1Ev@@GLIBCXX_3.4", "std::locale::locale" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvCs1234_7mycrate3foo", "mycrate::foo" },
		{ "camlList__map_12", "List.map_12" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *plain = demangle(cases[i][0]);

		assert_string_equal(plain, cases[i][1]);
	}
	assert_null(demangle("main"));
	assert_null(demangle("_Zebra"));
}

static struct kallsyms *kallsyms_of(const char *text, struct notices *notices, GError **error)
{
	scoped_fd fd = memfd_create("kallsyms", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

	assert_true(write_all(fd, text, strlen(text)));
	return kallsyms_load(path, notices, error);
}

static void keep_notice(void *context, const char *text)
{
	g_string_append(context, text);
}

TEST(kallsyms_as_they_come)
{
	g_autoptr(GString) said = g_string_new(NULL);
	scoped(notices) notices = notices_create(keep_notice, said);
	scoped(kallsyms) kallsyms = kallsyms_of("\xef\xbb\xbf"
						"ffffffff81000000 T _text\r\n"
						"ffffffff81000000 T startup_64\r\n"
						"ffffffffc0001000 t probe\t[mod]\r\n"
						"sudo: unable to resolve host\n\n"
						"ffffffff81000 T\n"
						"ffffffffc0100000 t other [second]\n"
						"0xFFFFFFFF81000100\tt\tlate",
						notices, NULL);
	const struct symtab *symtab = kallsyms_symbols(kallsyms);

	assert_non_null(strstr(said->str, "skipped 2 lines"));
	assert_int_equal(kallsyms_address(kallsyms, "_text"), 0xffffffff81000000);
	assert_string_equal(name_at(symtab, 0xffffffff810000ff), "startup_64");
	assert_string_equal(name_at(symtab, 0xffffffff81000100), "late");
	assert_string_equal(name_at(symtab, 0xffffffffc0003000), "none");
	assert_string_equal(kallsyms_module(kallsyms, symtab_find(symtab, 0xffffffffc0001010)),
			    "mod");
	assert_null(kallsyms_module(kallsyms, symtab_find(symtab, 0xffffffff81000100)));
}

TEST(restricted_kallsyms_are_refused)
{
	g_autoptr(GError) error = NULL;

	assert_null(kallsyms_of("0000000000000000 T _text\n", NULL, &error));
	assert_true(error_is(error, ERROR_DENIED));
}

TEST(this_program_names_itself)
{
	scoped(elf_image) image = elf_image_open(open("/proc/self/exe", O_RDONLY), "/none", NULL);
	size_t count, found = 0;
	const struct symbol *symbols = symtab_symbols(elf_image_symbols(image), &count);

	for (size_t i = 0; i < count; i++)
		found += strcmp(symbols[i].name, "main") == 0 ||
			 strcmp(symbols[i].name, "g_free@plt") == 0;
	assert_true(found >= 2);
}

TEST(a_few_addresses_get_the_whole_tables_names)
{
	static const char path[] = "/proc/self/exe";
	scoped(elf_image) whole = elf_image_open(open(path, O_RDONLY), "/none", NULL);
	const struct symtab *table = elf_image_symbols(whole);
	size_t count;
	const struct symbol *symbols = symtab_symbols(table, &count);

	for (size_t i = 0; i < count; i += 3) {
		scoped(elf_image) fresh = elf_image_open(open(path, O_RDONLY), "/none", NULL);

		for (uint64_t half = 0; half <= 2; half++) {
			uint64_t address = symbols[i].start + symbols[i].size * half / 2;
			const struct symbol *found = elf_image_symbol_at(fresh, address);

			assert_string_equal(found ? found->name : "none", name_at(table, address));
		}
	}
}

TEST(damaged_files_do_no_harm)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t size, opened = 0;
	g_autofree char *original = read_file(&size, "/bin/true");
	uint64_t address;

	for (int round = 0; round < 3000; round++) {
		g_autofree char *bytes = g_memdup2(original, size);

		/* The headers and the dynamic tables lie at the two ends. */
		for (int i = 0; i < 30; i++) {
			size_t at = (size_t)g_rand_int_range(random, 0, i % 2 ? 4096 : 2048);

			bytes[i % 2 ? at : size - 1 - at] = (char)g_rand_int(random);
		}

		scoped(elf_image) image = elf_image_from_memory(bytes, size, "/none", NULL);

		if (!image)
			continue;
		opened++;
		symtab_find(elf_image_symbols(image), 0x2400);
		assert_false(elf_image_export(image, "no such name", &address));
	}
	assert_true(opened > 2000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(aliases_labels_and_nesting),
		cmocka_unit_test(the_index_finds_every_symbol),
		cmocka_unit_test(demangling),
		cmocka_unit_test(kallsyms_as_they_come),
		cmocka_unit_test(restricted_kallsyms_are_refused),
		cmocka_unit_test(this_program_names_itself),
		cmocka_unit_test(a_few_addresses_get_the_whole_tables_names),
		cmocka_unit_test(damaged_files_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
