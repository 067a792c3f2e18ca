#include "symbols/elf_image.h"

#include "base/files.h"
#include "symbols/eh_frame.h"
#include "symbols/elf_probe.h"
#include "symbols/elf_symbols.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

struct elf_image {
	struct elf_file *file;
	char *path;
	char *symfs;
	struct debug_search search;
	GArray *segments;
	bool searched;
	struct elf_file *debug;
	struct elf_file *embedded;
	struct symtab *symtab;
	struct symtab *unnamed;
	struct elf_probe *probe;
	bool dwarf_tried;
	struct debug_info *dwarf;
	struct elf_table exports;
};

static struct elf_image *image_of_file(struct elf_file *file, const char *path)
{
	if (!file)
		return NULL;

	struct elf_image *image = g_new0(struct elf_image, 1);
	GElf_Phdr header;

	image->file = file;
	image->path = g_strdup(path);
	image->search.path = image->path;
	image->segments = g_array_new(false, false, sizeof(struct elf_segment));
	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &header); i++) {
		struct elf_segment segment = { header.p_offset, header.p_vaddr, header.p_filesz,
					       header.p_flags & PF_X };

		if (header.p_type == PT_LOAD)
			g_array_append_val(image->segments, segment);
	}
	return image;
}

struct elf_image *elf_image_open(int fd, const char *path, GError **error)
{
	return image_of_file(elf_file_open(fd, path, error), path);
}

struct elf_image *elf_image_from_memory(const void *bytes, size_t size, const char *name,
					GError **error)
{
	return image_of_file(elf_file_adopt(g_memdup2(bytes, size), size, name, error), name);
}

struct elf_image *elf_image_of_vdso(GError **error)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header) {
		error_set(error, ERROR_MISSING, "this kernel provides no vdso");
		return NULL;
	}
	/* The section headers come last. */
	return elf_image_from_memory(header, header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)),
				     "[vdso]", error);
}

struct elf_image *elf_image_of_kcore(GError **error)
{
	static const char path[] = "/proc/kcore";
	int fd = open_regular(path, error);

	return fd < 0 ? NULL : elf_image_open(fd, path, error);
}

void elf_image_destroy(struct elf_image *image)
{
	if (!image)
		return;
	debug_info_destroy(image->dwarf);
	symtab_destroy(image->symtab);
	symtab_destroy(image->unnamed);
	g_clear_pointer(&image->probe, elf_probe_destroy);
	elf_file_destroy(image->embedded);
	elf_file_destroy(image->debug);
	elf_file_destroy(image->file);
	g_array_unref(image->segments);
	g_free(image->symfs);
	g_free(image->path);
	g_free(image);
}

void elf_image_set_symfs(struct elf_image *image, const char *folder)
{
	g_free(image->symfs);
	image->symfs = g_strdup(folder);
	image->search.symfs = image->symfs;
}

void elf_image_set_root(struct elf_image *image, struct file_root root)
{
	image->search.root = root;
	image->search.offline = true;
}

struct elf_file *elf_image_file(const struct elf_image *image)
{
	return image->file;
}

const struct build_id *elf_image_build_id(const struct elf_image *image)
{
	return &image->file->build_id;
}

unsigned elf_image_machine(const struct elf_image *image)
{
	return image->file->header.e_machine;
}

const struct elf_segment *elf_image_segments(const struct elf_image *image, size_t *count)
{
	*count = image->segments->len;
	return (const struct elf_segment *)image->segments->data;
}

static struct elf_file *debug_file(struct elf_image *image)
{
	if (!image->searched)
		image->debug = debug_file_find(image->file, &image->search);
	image->searched = true;
	return image->debug;
}

const struct symtab *elf_image_symbols(struct elf_image *image)
{
	if (image->symtab)
		return image->symtab;
	if (!debug_file(image))
		image->embedded = debug_file_embedded(image->file);
	image->symtab = elf_symbols_load(image->file, image->debug ?: image->embedded);
	return image->symtab;
}

const struct symtab *elf_image_unnamed(struct elf_image *image)
{
	if (!image->unnamed)
		image->unnamed =
			eh_frame_functions(image->file, image->path, elf_image_symbols(image));
	return image->unnamed;
}

const struct symbol *elf_image_function(struct elf_image *image, uint64_t address)
{
	return symtab_find(elf_image_symbols(image), address)
		       ?: symtab_find(elf_image_unnamed(image), address);
}

const struct symbol *elf_image_symbol_at(struct elf_image *image, uint64_t address)
{
	if (!image->symtab && !image->probe)
		image->probe = elf_probe_create(debug_file(image) ?: image->file);

	const struct symbol *probed =
		!image->symtab && image->probe ? elf_probe_find(image->probe, address) : NULL;

	return probed ?: elf_image_function(image, address);
}

struct debug_info *elf_image_debug_info(struct elf_image *image)
{
	if (!image->dwarf_tried) {
		struct elf_file *file = debug_file(image);

		image->dwarf = debug_info_create(
			file && debug_file_has_dwarf(file) ? file : image->file, &image->search);
		image->dwarf_tried = true;
	}
	return image->dwarf;
}

Dwarf_CFI *elf_image_debug_frame(struct elf_image *image)
{
	const struct elf_file *file = debug_file(image) ?: image->file;
	struct elf_section section;

	if (!elf_file_section_named(file, ".debug_frame", &section) || !elf_image_debug_info(image))
		return NULL;
	return dwarf_getcfi(debug_info_dwarf(image->dwarf));
}

bool elf_image_export(struct elf_image *image, const char *name, uint64_t *address)
{
	GElf_Sym symbol;

	if (!image->exports.count)
		elf_file_table(image->file, SHT_DYNSYM, &image->exports);
	for (size_t i = 0; i < image->exports.count; i++) {
		if (strcmp(elf_table_symbol(&image->exports, i, &symbol), name) == 0 &&
		    symbol.st_shndx != SHN_UNDEF) {
			*address = symbol.st_value;
			return true;
		}
	}
	return false;
}

bool elf_image_read(struct elf_image *image, uint64_t address, void *buffer, size_t size)
{
	for (guint i = 0; i < image->segments->len; i++) {
		const struct elf_segment *segment =
			&g_array_index(image->segments, struct elf_segment, i);
		uint64_t into = address - segment->address;

		if (into < segment->size && size <= segment->size - into)
			return elf_file_read(image->file, segment->offset + into, buffer, size);
	}
	return false;
}
