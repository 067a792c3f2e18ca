/*
 * A .NET assembly, or a single-file program that holds one, and after the mark its PDB. The bytes
 * also serve as machine code, for the readers of that.
 */
#include "fuzz.h"

#include "runtime/dotnet/assembly.h"
#include "runtime/dotnet/bundle.h"
#include "runtime/dotnet/code_flow.h"
#include "runtime/dotnet/delegate_code.h"
#include "runtime/dotnet/il.h"
#include "runtime/dotnet/pdb.h"
#include "runtime/dotnet/signature.h"
#include "runtime/dotnet/unwind.h"
#include "runtime/names.h"

#include <fcntl.h>

enum {
	ROWS = 32,
	CODE_SIZE = 512,
};

static void read_names(GBytes *bytes)
{
	scoped(metadata) metadata = metadata_create(bytes);

	for (uint32_t row = 0; metadata && row < ROWS; row++) {
		g_autoptr(GString) type = g_string_new(NULL);
		enum code_tier tier;

		signature_append_type_name(type, metadata, TABLE_TYPE_DEF << 24 | row % 8);

		g_autofree char *symbol =
			signature_method_symbol(metadata, TABLE_METHOD << 24 | row, type->str);

		if (symbol)
			g_free(code_name_parse(symbol, &tier));
	}
}

static void read_il(const struct file_part *file, GBytes *bytes)
{
	scoped(metadata) metadata = metadata_create(bytes);

	for (uint32_t row = 0; metadata && row < ROWS; row++) {
		g_autoptr(GBytes) body = assembly_read_image(
			file, il_address(metadata, TABLE_METHOD << 24 | row), CODE_SIZE);
		struct il_outline *outline = il_outline_create(metadata, cursor_over_bytes(body));

		g_clear_pointer(&outline, il_outline_destroy);
	}
}

static void read_lines(GBytes *bytes, const uint8_t *id)
{
	scoped(pdb) pdb = pdb_create(bytes, id);

	for (uint32_t row = 0; pdb && row < ROWS; row++) {
		g_autoptr(GArray) points = pdb_sequence_points(pdb, TABLE_METHOD << 24 | row);

		for (guint i = 0; i < points->len; i++)
			pdb_document(pdb, g_array_index(points, struct sequence_point, i).document);
	}
}

static void read_assembly(const struct file_part *file, GBytes *pdb)
{
	struct assembly assembly;

	if (!assembly_read(&assembly, file))
		return;

	g_autoptr(GBytes) metadata =
		file_part_read(file, assembly.metadata.offset, assembly.metadata.size);
	g_autoptr(GBytes) embedded = assembly_embedded_pdb(&assembly, file);

	read_names(metadata);
	read_il(file, metadata);
	read_lines(embedded ?: pdb, assembly.pdb_id);
}

static bool read_code(void *code, uint64_t address, void *buffer, size_t size)
{
	struct cursor cur = *(struct cursor *)code;

	cursor_bytes(&cur, address);
	cursor_copy(&cur, buffer, size);
	return !cur.overrun;
}

static void study_code(struct cursor code)
{
	struct code_locator locator = { .read = read_code, .context = &code };
	struct arena arena = { 0 };
	const struct rule *last_resort = rule_guess(&arena, NULL, { REGISTER_CFA });
	struct code_range all = { 0, (uint32_t)cursor_remaining(&code) };
	GArray *steps = code_flow_steps(code);

	g_clear_pointer(&steps, g_array_unref);
	g_array_unref(delegate_code_guards(code));
	delegate_code_find_copy(code, (struct code_range){ all.end / 2, all.end }, all, 2);
	for (uint64_t address = 0; address < all.end; address += 61)
		dotnet_code_rule(&locator, (struct code_place){ address, address & 1, true },
				 &processor_x86_64, &arena, last_resort);
	arena_deinit(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *mark = memmem(data, size, fuzz_mark, sizeof(fuzz_mark));
	size_t first = mark ? (size_t)(mark - data) : size;
	size_t second = mark ? first + sizeof(fuzz_mark) : size;
	g_autoptr(GBytes) pdb = g_bytes_new(data + second, size - second);
	const char *path = fuzz_file(data, first);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	scoped(bundle) bundle = bundle_open(open(path, O_RDONLY | O_CLOEXEC));
	struct file_part file = file_part_of(fd);

	if (bundle)
		bundle_is_compressed(bundle);
	if (!bundle || bundle_find(bundle, "app.dll", &file))
		read_assembly(&file, pdb);
	g_clear_pointer(&file.content, g_bytes_unref);
	study_code(cursor_over(data + size - MIN(size, CODE_SIZE), MIN(size, CODE_SIZE)));
	return 0;
}
