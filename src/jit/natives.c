#include "jit/natives.h"

#include "base/files.h"
#include "symbols/kallsyms.h"

#include <inttypes.h>
#include <sys/mman.h>

struct native_file {
	struct process_mapping mapping;
	bool tried;
	struct elf_image *image;
	uint64_t bias;
};

struct natives {
	const struct process_view *view;
	GArray *files;
	struct kallsyms *kallsyms; /* in place of the one file's symbols, for the kernel */
};

static uint64_t load_bias(const struct elf_image *image, const struct process_mapping *mapping)
{
	size_t count;
	const struct elf_segment *segments = elf_image_segments(image, &count);
	uint64_t end = mapping->offset + (mapping->end - mapping->start);
	const struct elf_segment *best = NULL;
	uint64_t best_overlap = 0;

	/* Mappings are whole pages, so their ends may reach into the neighbouring segments. */
	for (const struct elf_segment *segment = segments; segment < segments + count; segment++) {
		uint64_t from = MAX(segment->offset, mapping->offset);
		uint64_t to = MIN(segment->offset + segment->size, end);

		if (to > from && to - from > best_overlap) {
			best = segment;
			best_overlap = to - from;
		}
	}
	return mapping->start - mapping->offset - (best ? best->address - best->offset : 0);
}

struct elf_image *mapped_elf_open(const struct process_view *view,
				  const struct process_mapping *mapping, uint64_t *bias,
				  GError **error)
{
	/* This reaches the file also after an upgrade has replaced it, but takes privileges. */
	g_autofree char *mapped = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
						  view->pid, mapping->start, mapping->end);
	int fd = open_regular(mapped, NULL);

	if (fd < 0)
		fd = process_view_open_binary(view, mapping->path, error);

	struct elf_image *image = fd < 0 ? NULL : elf_image_open(fd, mapping->path, error);

	*bias = image ? load_bias(image, mapping) : 0;
	return image;
}

static void clear_file(void *item)
{
	struct native_file *file = item;

	g_clear_pointer(&file->image, elf_image_destroy);
	g_free((char *)file->mapping.path);
}

struct natives *natives_create(const struct process_view *view, const GArray *mappings)
{
	struct natives *natives = g_new0(struct natives, 1);

	natives->view = view;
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

struct natives *natives_of_kernel(struct notices *notices)
{
	g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct process_mapping));
	struct natives *natives = natives_create(NULL, none);
	struct native_file file = { { .end = UINT64_MAX, .path = g_strdup("kernel") }, true };
	g_autoptr(GError) error = NULL;

	g_array_append_val(natives->files, file);
	natives->kallsyms = kallsyms_load(KALLSYMS_PATH, notices, &error);
	if (error)
		notice(notices, "%s", error->message);
	return natives;
}

void natives_destroy(struct natives *natives)
{
	kallsyms_destroy(natives->kallsyms);
	g_array_unref(natives->files);
	g_free(natives);
}

static const struct symtab *symbols_of(const struct natives *natives, struct native_file *file)
{
	if (natives->kallsyms)
		return kallsyms_symbols(natives->kallsyms);
	if (!file->tried)
		file->image = mapped_elf_open(natives->view, &file->mapping, &file->bias, NULL);
	file->tried = true;
	return file->image ? elf_image_symbols(file->image) : NULL;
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

bool natives_find(struct natives *natives, uint64_t address, struct native_function *function)
{
	for (guint i = 0; i < natives->files->len; i++) {
		struct native_file *file = &g_array_index(natives->files, struct native_file, i);
		const struct symtab *table =
			holds(file, address) ? symbols_of(natives, file) : NULL;
		const struct symbol *symbol =
			table ? symtab_find(table, address - file->bias) : NULL;

		if (symbol) {
			*function = function_of(file, symbol);
			return true;
		}
	}
	return false;
}

GArray *natives_list(struct natives *natives)
{
	GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct native_function));

	for (guint i = 0; i < natives->files->len; i++) {
		struct native_file *file = &g_array_index(natives->files, struct native_file, i);
		const struct symtab *table = symbols_of(natives, file);
		size_t count = 0;
		const struct symbol *symbols = table ? symtab_symbols(table, &count) : NULL;

		for (size_t n = 0; n < count; n++) {
			struct native_function function = function_of(file, &symbols[n]);

			if (function.size && holds(file, function.address))
				g_array_append_val(functions, function);
		}
	}
	return functions;
}
