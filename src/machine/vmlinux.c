#include "machine/vmlinux.h"

#include "base/files.h"

#include <glob.h>

struct elf_image *vmlinux_open(const char *path, const struct build_id *id, GError **error)
{
	int fd = open_regular(path, error);
	scoped(elf_image) image = fd < 0 ? NULL : elf_image_open(fd, path, error);
	struct elf_section symbols;

	if (!image)
		return NULL;
	if (id->size && !build_id_equal(id, elf_image_build_id(image))) {
		g_autofree char *wanted = build_id_text(id);

		error_set(error, ERROR_FAILED,
			  "%s is not the recorded kernel, whose build id is %s", path, wanted);
	} else if (!elf_file_section_of_type(elf_image_file(image), SHT_SYMTAB, &symbols)) {
		error_set(error, ERROR_FAILED, "%s has no symbols; take it from the debug package",
			  path);
	} else {
		return g_steal_pointer(&image);
	}
	return NULL;
}

static struct elf_image *first_match(const char *pattern, const struct build_id *id)
{
	struct elf_image *image = NULL;
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; !image && i < found.gl_pathc; i++)
		image = vmlinux_open(found.gl_pathv[i], id, NULL);
	globfree(&found);
	return image;
}

/* The build id tells releases apart, so the recorded one's name is not needed. */
struct elf_image *vmlinux_find(const struct build_id *id, const char *symfs)
{
	static const char *const places[] = {
		"/usr/lib/debug/boot/vmlinux-*",
		"/usr/lib/debug/lib/modules/*/vmlinux",
		"/boot/vmlinux*",
		"/lib/modules/*/build/vmlinux",
	};
	struct elf_image *image = id->size ? vmlinux_open("vmlinux", id, NULL) : NULL;

	for (size_t i = 0; id->size && !image && i < G_N_ELEMENTS(places); i++) {
		g_autofree char *pattern = g_strconcat(symfs ? symfs : "", places[i], NULL);

		image = first_match(pattern, id);
	}
	return image;
}

uint64_t vmlinux_address(struct elf_image *vmlinux, const char *name)
{
	struct elf_table table = { 0 };
	GElf_Sym symbol;

	elf_file_table(elf_image_file(vmlinux), SHT_SYMTAB, &table);
	for (size_t i = 0; i < table.count; i++) {
		if (strcmp(elf_table_symbol(&table, i, &symbol), name) == 0)
			return symbol.st_value;
	}
	return 0;
}
