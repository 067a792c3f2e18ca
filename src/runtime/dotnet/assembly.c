#include "runtime/dotnet/assembly.h"

enum {
	HEADERS_SIZE = 4096,
	SECTION_SIZE = 40,
	DEBUG_ENTRY_SIZE = 28,
	MOST_DEBUG_ENTRIES = 16,
	LARGEST_CODEVIEW = 8192,

	MAGIC_DOS = 0x5a4d,
	MAGIC_PE = 0x4550,
	MAGIC_64_BIT = 0x20b,
	MAGIC_CODEVIEW = 0x53445352,
	MAGIC_EMBEDDED_PDB = 0x4244504d,

	DIRECTORY_DEBUG = 6,
	DIRECTORY_RUNTIME = 14,
	DEBUG_CODEVIEW = 2,
	DEBUG_EMBEDDED_PDB = 17,
};

struct headers {
	struct cursor directories;
	struct cursor sections;
};

static bool read_headers(struct cursor file, struct headers *headers)
{
	struct cursor dos = file;
	bool has_magic = cursor_u16(&dos) == MAGIC_DOS;

	cursor_bytes(&dos, 58);
	cursor_bytes(&file, cursor_u32(&dos));
	has_magic &= cursor_u32(&file) == MAGIC_PE;
	cursor_u16(&file); /* machine */

	uint16_t section_count = cursor_u16(&file);

	cursor_bytes(&file, 12);

	uint16_t optional_size = cursor_u16(&file);

	cursor_u16(&file); /* characteristics */
	headers->directories = cursor_slice(&file, optional_size);
	headers->sections = cursor_slice(&file, (uint64_t)section_count * SECTION_SIZE);

	bool is_wide = cursor_u16(&headers->directories) == MAGIC_64_BIT;

	cursor_bytes(&headers->directories, is_wide ? 110 : 94);
	return has_magic && !file.overrun;
}

/* Takes an address in the loaded image and a size, and gives where that lies in the file. */
static struct file_range range_in_file(const struct headers *headers, uint32_t address,
				       uint32_t size)
{
	for (struct cursor sections = headers->sections; cursor_remaining(&sections);) {
		struct cursor section = cursor_slice(&sections, SECTION_SIZE);

		cursor_bytes(&section, 12); /* its name, and its size in memory */

		uint32_t start = cursor_u32(&section), stored = cursor_u32(&section);

		if (address >= start && address - start < stored)
			return (struct file_range){
				(uint64_t)cursor_u32(&section) + address - start, size
			};
	}
	return (struct file_range){ 0 };
}

static struct file_range take_range(const struct headers *headers, struct cursor *cur)
{
	uint32_t address = cursor_u32(cur);

	return range_in_file(headers, address, cursor_u32(cur));
}

static GBytes *read_directory(const struct file_part *file, const struct headers *headers,
			      size_t number, uint64_t most)
{
	struct cursor entry = headers->directories;

	cursor_array(&entry, number, 2 * sizeof(uint32_t));

	struct file_range range = take_range(headers, &entry);

	return file_part_read(file, range.offset, MIN(range.size, most));
}

static void read_codeview(struct assembly *assembly, const struct file_part *file,
			  struct file_range range, uint32_t stamp)
{
	g_autoptr(GBytes) bytes =
		file_part_read(file, range.offset, MIN(range.size, LARGEST_CODEVIEW));
	struct cursor cur = cursor_over_bytes(bytes);

	if (cursor_u32(&cur) != MAGIC_CODEVIEW)
		return;
	cursor_copy(&cur, assembly->pdb_id, GUID_SIZE);
	memcpy(assembly->pdb_id + GUID_SIZE, &stamp, sizeof(stamp));
	cursor_u32(&cur); /* age */

	/* It may have been built on Windows. */
	const char *name = cursor_string(&cur);

	for (const char *slash; (slash = strpbrk(name, "/\\"));)
		name = slash + 1;
	g_strlcpy(assembly->pdb_name, name, sizeof(assembly->pdb_name));
}

/* A precompiled assembly first names the symbols of its machine code, so the last entry counts. */
static void read_debug_entries(struct assembly *assembly, const struct file_part *file,
			       struct cursor entries)
{
	while (cursor_remaining(&entries) >= DEBUG_ENTRY_SIZE) {
		cursor_u32(&entries); /* characteristics */

		uint32_t stamp = cursor_u32(&entries);

		cursor_u32(&entries); /* version */

		uint32_t type = cursor_u32(&entries);
		struct file_range range = { .size = cursor_u32(&entries) };

		cursor_u32(&entries); /* its address when loaded */
		range.offset = cursor_u32(&entries);
		if (type == DEBUG_CODEVIEW)
			read_codeview(assembly, file, range, stamp);
		else if (type == DEBUG_EMBEDDED_PDB)
			assembly->embedded_pdb = range;
	}
}

bool assembly_read(struct assembly *assembly, const struct file_part *file)
{
	g_autoptr(GBytes) start = file_part_read(file, 0, MIN(file->size, HEADERS_SIZE));
	struct headers headers;

	*assembly = (struct assembly){ 0 };
	if (!read_headers(cursor_over_bytes(start), &headers))
		return false;

	g_autoptr(GBytes) runtime = read_directory(file, &headers, DIRECTORY_RUNTIME, 16);
	g_autoptr(GBytes) debug = read_directory(file, &headers, DIRECTORY_DEBUG,
						 (uint64_t)MOST_DEBUG_ENTRIES * DEBUG_ENTRY_SIZE);
	struct cursor cur = cursor_over_bytes(runtime);

	cursor_u64(&cur); /* size and version */
	assembly->metadata = take_range(&headers, &cur);
	read_debug_entries(assembly, file, cursor_over_bytes(debug));
	return !cur.overrun;
}

GBytes *assembly_read_image(const struct file_part *file, uint32_t address, uint32_t size)
{
	g_autoptr(GBytes) start = file_part_read(file, 0, MIN(file->size, HEADERS_SIZE));
	struct headers headers;

	if (!read_headers(cursor_over_bytes(start), &headers))
		return NULL;

	struct file_range range = range_in_file(&headers, address, size);

	if (!range.size || range.offset >= file->size)
		return NULL;
	return file_part_read(file, range.offset, MIN(range.size, file->size - range.offset));
}

GBytes *assembly_embedded_pdb(const struct assembly *assembly, const struct file_part *file)
{
	g_autoptr(GBytes) bytes =
		file_part_read(file, assembly->embedded_pdb.offset, assembly->embedded_pdb.size);
	struct cursor cur = cursor_over_bytes(bytes);

	if (cursor_u32(&cur) != MAGIC_EMBEDDED_PDB)
		return NULL;

	uint32_t size = cursor_u32(&cur);

	return inflate_piece(cur, size);
}
