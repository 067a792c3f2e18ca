#include "jit/natives.h"

#include "base/files.h"
#include "process/status.h"
#include "symbols/kallsyms.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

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

static int open_in_view(const void *view, const char *path)
{
	return process_view_open_binary(view, path, NULL);
}

struct file_root file_root_of_view(const struct process_view *view)
{
	return (struct file_root){ open_in_view, view, view->foreign };
}

/* An overlay keeps the number of its layer in the high bits. */
static bool has_inode(int fd, uint64_t inode)
{
	struct stat status;

	return !inode || (fstat(fd, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)inode);
}

/* Takes over `fd`. */
static struct elf_image *open_if_same(int fd, const char *path, const struct build_id *id,
				      uint64_t inode, GError **error)
{
	bool same = id->size || has_inode(fd, inode);
	g_autoptr(GError) cause = NULL;
	scoped(elf_image) image = elf_image_open(fd, path, &cause);

	if (!same || (id->size && !(image && build_id_equal(id, elf_image_build_id(image))))) {
		error_set(error, ERROR_CORRUPT, "%s was replaced while it ran", path);
		return NULL;
	}
	if (cause)
		g_propagate_error(error, g_steal_pointer(&cause));
	return g_steal_pointer(&image);
}

static struct elf_image *open_through_link(pid_t pid, const char *name, const char *path,
					   const struct build_id *id, uint64_t inode)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/%s", pid, name);
	int fd = open_regular(link, NULL);

	return fd < 0 ? NULL : open_if_same(fd, path, id, inode, NULL);
}

struct elf_image *mapped_elf_find(const struct process_view *view,
				  const struct process_mapping *mapping, const struct build_id *id,
				  GError **error)
{
	g_autofree char *range =
		g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	g_autofree char *target = process_link(view->pid, range);
	const char *path = mapping->path;
	/* Not every file system reports the inode that the mapping has. */
	bool is_still_mapped = target && g_str_has_prefix(target, path);

	/* Opening the first of these links takes privileges. */
	struct elf_image *image =
		open_through_link(view->pid, range, path, id, is_still_mapped ? 0 : mapping->inode);

	if (!image && (id->size || mapping->inode))
		image = open_through_link(view->pid, "exe", path, id, mapping->inode);
	if (image)
		return image;

	int fd = process_view_open_binary(view, path, error);

	return fd < 0 ? NULL : open_if_same(fd, path, id, mapping->inode, error);
}

struct elf_image *mapped_elf_open(const struct process_view *view,
				  const struct process_mapping *mapping, uint64_t *bias,
				  GError **error)
{
	struct elf_image *image = mapped_elf_find(view, mapping, &(struct build_id){ 0 }, error);

	if (image)
		elf_image_set_root(image, file_root_of_view(view));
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

static struct elf_image *image_of(const struct natives *natives, struct native_file *file)
{
	if (!file->tried)
		file->image = mapped_elf_open(natives->view, &file->mapping, &file->bias, NULL);
	file->tried = true;
	return file->image;
}

static const struct symtab *symbols_of(const struct natives *natives, struct native_file *file)
{
	if (natives->kallsyms)
		return kallsyms_symbols(natives->kallsyms);
	return image_of(natives, file) ? elf_image_symbols(file->image) : NULL;
}

static const struct symbol *symbol_at(const struct natives *natives, struct native_file *file,
				      uint64_t address)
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

bool natives_find(struct natives *natives, uint64_t address, struct native_function *function)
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
