#include "runtime/dotnet/bundle.h"

#include "symbols/elf_file.h"

enum {
	LARGEST_DATA_SECTION = 1 << 20,
	LARGEST_MANIFEST = 4 << 20,
	/* That of .NET 6 and later. */
	MANIFEST_VERSION = 6,
};

struct bundle {
	struct elf_file *file;
	GBytes *manifest;
	struct cursor entries;
	uint32_t count;
};

struct entry {
	uint64_t offset;
	uint64_t size;
	uint64_t compressed_size; /* 0 where it is stored as it is */
	struct cursor path;
};

/* The bundler writes the manifest's offset into the program's data, just before this mark. */
static uint64_t find_manifest(const struct elf_file *file, const struct file_part *whole)
{
	static const uint8_t mark[] = {
		0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
		0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
		0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae,
	};
	struct elf_section section = { 0 };

	if (!elf_file_section_named(file, ".data", &section) ||
	    section.header.sh_size > LARGEST_DATA_SECTION)
		return 0;

	g_autoptr(GBytes) bytes =
		file_part_read(whole, section.header.sh_offset, section.header.sh_size);
	struct cursor data = cursor_over_bytes(bytes);

	cursor_u64(&data);

	const uint8_t *found = memmem(data.at, cursor_remaining(&data), mark, sizeof(mark));

	return found ? load_u64(found - sizeof(uint64_t), 0) : 0;
}

struct bundle *bundle_open(int fd)
{
	scoped(elf_file) file = fd >= 0 ? elf_file_open(fd, "the program", NULL) : NULL;

	if (!file)
		return NULL;

	struct file_part whole = file_part_of(file->fd);
	uint64_t offset = find_manifest(file, &whole);
	g_autoptr(GBytes) manifest =
		offset ? file_part_read(&whole, offset, MIN(whole.size - offset, LARGEST_MANIFEST))
		       : NULL;
	struct cursor cur = cursor_over_bytes(manifest);

	if (cursor_u32(&cur) != MANIFEST_VERSION)
		return NULL;
	cursor_u32(&cur); /* the minor version */

	struct bundle *bundle = g_new(struct bundle, 1);

	bundle->count = cursor_u32(&cur);
	cursor_bytes(&cur, cursor_varint(&cur));  /* its id */
	cursor_bytes(&cur, 5 * sizeof(uint64_t)); /* where two settings files lie, and flags */
	bundle->entries = cur;
	bundle->manifest = g_steal_pointer(&manifest);
	bundle->file = g_steal_pointer(&file);
	return bundle;
}

void bundle_destroy(struct bundle *bundle)
{
	elf_file_destroy(bundle->file);
	g_bytes_unref(bundle->manifest);
	g_free(bundle);
}

static bool take_entry(struct cursor *cur, struct entry *entry)
{
	entry->offset = cursor_u64(cur);
	entry->size = cursor_u64(cur);
	entry->compressed_size = cursor_u64(cur);
	cursor_u8(cur); /* the kind of file */
	entry->path = cursor_slice(cur, cursor_varint(cur));
	return !cur->overrun;
}

bool bundle_is_compressed(const struct bundle *bundle)
{
	struct cursor cur = bundle->entries;
	struct entry entry;

	for (uint32_t i = 0; i < bundle->count && take_entry(&cur, &entry); i++) {
		if (entry.compressed_size)
			return true;
	}
	return false;
}

static bool open_entry(const struct bundle *bundle, const struct entry *entry,
		       struct file_part *part)
{
	struct file_part whole = file_part_of(bundle->file->fd);

	*part = (struct file_part){ whole.fd, entry->offset, entry->size };
	if (!entry->compressed_size)
		return entry->offset <= whole.size && entry->size <= whole.size - entry->offset;

	g_autoptr(GBytes) deflated = file_part_read(&whole, entry->offset, entry->compressed_size);

	part->content = inflate_piece(cursor_over_bytes(deflated), entry->size);
	return part->content;
}

bool bundle_find(const struct bundle *bundle, const char *path, struct file_part *part)
{
	struct cursor cur = bundle->entries;
	struct entry entry;

	for (uint32_t i = 0; i < bundle->count && take_entry(&cur, &entry); i++) {
		if (cursor_remaining(&entry.path) == strlen(path) &&
		    memcmp(entry.path.at, path, strlen(path)) == 0)
			return open_entry(bundle, &entry, part);
	}
	return false;
}
