/*
 * A program's symbols, lines, inlined functions and unwind rules. The input is an ELF file and,
 * after a mark, the file that its debug links lead to.
 */
#include "fuzz.h"

#include "symbols/demangle.h"
#include "unwind/cfi.h"
#include "unwind/native.h"

#include <fcntl.h>

enum {
	MOST_FUNCTIONS = 64,
	PLACES_IN_A_FUNCTION = 12,
	STACK_ADDRESS = 1 << 20,
	STACK_WORDS = 64,
};

struct subject {
	struct elf_image *image;
	struct native_rules *rules;
	const struct processor *processor; /* or NULL */
};

/* The search by build id finds nothing, so that the links are followed. */
static int open_debug_file(const void *context, const char *path)
{
	const struct cursor *bytes = context;

	if (strstr(path, "/.build-id/"))
		return -1;
	return open(fuzz_file(bytes->at, cursor_remaining(bytes)), O_RDONLY | O_CLOEXEC);
}

static const struct processor *processor_of(unsigned machine)
{
	const struct processor *all[] = { &processor_x86_64, &processor_i386, &processor_aarch64 };

	for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
		if (all[i]->machine == machine)
			return all[i];
	}
	return NULL;
}

static void check_symbol(const struct symbol *symbol, uint64_t address)
{
	if (symbol) {
		g_assert(address - symbol->start < symbol->size);
		g_free(demangle(symbol->name));
	}
}

static void find_source(struct elf_image *image, uint64_t address)
{
	struct source_chain chain;

	debug_info_find(elf_image_debug_info(image), address, true, &chain);
	/* Callers step from one `until` to the next, and would never end otherwise. */
	g_assert(chain.until > address || chain.until == UINT64_MAX);
	g_assert(chain.count >= 1 && chain.count <= MOST_INLINED);
	for (size_t i = 0; i < chain.count; i++) {
		g_assert(!chain.places[i].inlined == (i == chain.count - 1));
		g_free(g_strconcat("", chain.places[i].file, chain.places[i].inlined, NULL));
	}
}

static void unwind(const struct subject *subject, uint64_t address, bool interrupted)
{
	const struct processor *processor = subject->processor;
	uint64_t words[STACK_WORDS];
	struct stack_copy stack = { STACK_ADDRESS, cursor_over(words, sizeof(words)),
				    processor->word_size };
	struct registers frame = { 0 }, caller;

	for (unsigned i = 0; i < STACK_WORDS; i++)
		words[i] = STACK_ADDRESS + 8 * i;
	for (unsigned i = 0; i <= REGISTER_PC; i++)
		register_set(&frame, i, words[i]);
	for (const struct rule *rule =
		     native_rules_find(subject->rules, address, interrupted, processor, NULL);
	     rule; rule = rule->fallback)
		rule_apply(rule, &frame, processor->preserved, &stack, &caller);
}

static void visit_functions(const struct subject *subject, const struct symtab *table)
{
	size_t count;
	const struct symbol *functions = symtab_symbols(table, &count);

	for (size_t i = 0; i < MIN(count, MOST_FUNCTIONS); i++) {
		uint64_t size = functions[i].size;

		g_assert(i == 0 || functions[i - 1].start <= functions[i].start);
		for (uint64_t at = 0; at <= size; at += size / PLACES_IN_A_FUNCTION + 1) {
			uint64_t address = functions[i].start + at;

			check_symbol(elf_image_function(subject->image, address), address);
			find_source(subject->image, address);
			if (subject->processor)
				unwind(subject, address, at % 2 == 0);
		}
	}
}

/* A jitdump carries the bytes of an .eh_frame without a file around them. */
static void unwind_as_generated_code(const struct subject *subject)
{
	struct elf_file *file = elf_image_file(subject->image);
	__attribute__((cleanup(arena_deinit))) struct arena arena = { 0 };
	struct elf_section section;
	Elf_Data *data = elf_file_section_named(file, ".eh_frame", &section)
				 ? elf_file_load(file, section.handle)
				 : NULL;

	if (data && subject->processor)
		cfi_rule_in_bytes(cursor_over(data->d_buf, data->d_size), section.header.sh_addr,
				  file->header.e_entry, subject->processor, &arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end =
		memmem(data, size, fuzz_mark, sizeof(fuzz_mark)) ?: (void *)(data + size);
	struct cursor debug_file = cursor_over(end, (size_t)(data + size - end));
	scoped(elf_image) image = elf_image_from_memory(data, (size_t)(end - data), "/app", NULL);
	uint64_t address;

	if (!image)
		return 0;
	cursor_bytes(&debug_file, sizeof(fuzz_mark));
	elf_image_set_root(image, (struct file_root){ open_debug_file, &debug_file, true });

	/* Until the table is loaded, single addresses are named in another way. */
	address = elf_image_file(image)->header.e_entry;
	check_symbol(elf_image_symbol_at(image, address), address);
	elf_image_export(image, "main", &address);

	struct subject subject = { image, native_rules_create(image),
				   processor_of(elf_image_machine(image)) };

	visit_functions(&subject, elf_image_symbols(image));
	visit_functions(&subject, elf_image_unnamed(image));
	unwind_as_generated_code(&subject);
	native_rules_destroy(subject.rules);
	return 0;
}
