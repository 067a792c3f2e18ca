#include "inspect/native_functions.h"

#include "base/compare.h"
#include "remote/moved_text.h"
#include "symbols/kallsyms.h"

#include <sys/mman.h>

struct native_file {
	struct process_mapping mapping;
	bool tried;
	struct elf_image *image;
	uint64_t bias;
};

struct native_functions {
	const struct process_handle *handle;
	GArray *files;
	struct kallsyms *kallsyms; /* in place of the one file's symbols, for the kernel */
};

static void clear_file(void *item)
{
	struct native_file *file = item;

	g_clear_pointer(&file->image, elf_image_destroy);
	g_free((char *)file->mapping.path);
}

struct native_functions *native_functions_create(const struct process_handle *handle,
						 const GArray *listed)
{
	struct native_functions *natives = g_new0(struct native_functions, 1);
	g_autoptr(GArray) mappings = moved_text_restore(handle, listed);

	natives->handle = handle;
	natives->files = g_array_new(FALSE, FALSE, sizeof(struct native_file));
	g_array_set_clear_func(natives->files, clear_file);
	for (guint i = 0; i < mappings->len; i++) {
		struct native_file file = { g_array_index(mappings, struct process_mapping, i) };

		if (!(file.mapping.protection & PROT_EXEC) || *file.mapping.path != '/' ||
		    path_is_anonymous(file.mapping.path))
			continue;
		file.mapping.path = g_strdup(file.mapping.path);
		g_array_append_val(natives->files, file);
	}
	return natives;
}

struct native_functions *native_functions_of_kernel(struct notices *notices)
{
	g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct process_mapping));
	struct native_functions *natives = native_functions_create(NULL, none);
	struct native_file file = { { .end = UINT64_MAX, .path = g_strdup("kernel") }, true };
	g_autoptr(GError) error = NULL;

	g_array_append_val(natives->files, file);
	natives->kallsyms = kallsyms_load(KALLSYMS_PATH, notices, &error);
	if (error)
		notice(notices, "%s", error->message);
	return natives;
}

void native_functions_destroy(struct native_functions *natives)
{
	kallsyms_destroy(natives->kallsyms);
	g_array_unref(natives->files);
	g_free(natives);
}

static struct elf_image *image_of(const struct native_functions *natives, struct native_file *file)
{
	if (!file->tried)
		file->image = mapped_elf_open(natives->handle, &file->mapping, &file->bias, NULL);
	file->tried = true;
	return file->image;
}

static const struct symbol *symbol_at(const struct native_functions *natives,
				      struct native_file *file, uint64_t address)
{
	if (natives->kallsyms)
		return symtab_find(kallsyms_symbols(natives->kallsyms), address);
	return image_of(natives, file) ? elf_image_symbol_at(file->image, address - file->bias)
				       : NULL;
}

static bool holds(const struct native_file *file, uint64_t address)
{
	return address >= file->mapping.start && address < file->mapping.end;
}

static struct native_function function_of(const struct native_file *file,
					  const struct symbol *symbol)
{
	uint64_t address = symbol->start + file->bias;

	return (struct native_function){ address, MIN(symbol->size, file->mapping.end - address),
					 symbol->name, file->mapping.path };
}

bool native_functions_find(struct native_functions *natives, uint64_t address,
			   struct native_function *function)
{
	for (guint i = 0; i < natives->files->len; i++) {
		struct native_file *file = &g_array_index(natives->files, struct native_file, i);
		const struct symbol *symbol =
			holds(file, address) ? symbol_at(natives, file, address) : NULL;

		if (symbol) {
			*function = function_of(file, symbol);
			return true;
		}
	}
	return false;
}

static void list_table(GArray *functions, const struct native_file *file,
		       const struct symtab *table)
{
	size_t count;
	const struct symbol *symbols = symtab_symbols(table, &count);

	for (size_t i = 0; i < count; i++) {
		struct native_function function = function_of(file, &symbols[i]);

		if (function.size && holds(file, function.address))
			g_array_append_val(functions, function);
	}
}

static int by_address(const void *left, const void *right)
{
	return compare_u64(((const struct native_function *)left)->address,
			   ((const struct native_function *)right)->address);
}

GArray *native_functions_list(struct native_functions *natives)
{
	GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct native_function));

	for (guint i = 0; i < natives->files->len; i++) {
		struct native_file *file = &g_array_index(natives->files, struct native_file, i);

		if (natives->kallsyms) {
			list_table(functions, file, kallsyms_symbols(natives->kallsyms));
		} else if (image_of(natives, file)) {
			list_table(functions, file, elf_image_symbols(file->image));
			list_table(functions, file, elf_image_unnamed(file->image));
		}
	}
	g_array_sort(functions, by_address);
	return functions;
}
