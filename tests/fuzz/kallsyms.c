/* A copy of kallsyms. Each of its symbols must be found at both of its ends. */
#include "fuzz.h"

#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(data, size);
	scoped(kallsyms) kallsyms = kallsyms_load(path, NULL, NULL);
	size_t count;

	kallsyms_peek(path, "_text");
	if (!kallsyms)
		return 0;

	const struct symtab *symtab = kallsyms_symbols(kallsyms);
	const struct symbol *symbols = symtab_symbols(symtab, &count);

	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = &symbols[i];
		uint64_t last = symbol->start + MIN(symbol->size - 1, ~symbol->start);
		const char *module = kallsyms_module(kallsyms, symbol);

		g_assert(symtab_find(symtab, symbol->start) == symbol);
		g_assert(symtab_find(symtab, last) == symbol);
		g_assert(*symbol->name && (!module || strlen(module) < 3 * size));
	}
	kallsyms_address(kallsyms, "_text");
	return 0;
}
