#include "remote/exports.h"

#include "process/maps.h"

#include <elf.h>
#include <string.h>

#define TABLE_SIZE_LIMIT (16 << 20)

struct exports {
	struct remote_reader *reader; /* only while they are being read */
	uint64_t bias;
	Elf64_Sym *symbols;
	size_t count;
	char *names;
	size_t names_size;
};

uint64_t exports_find_header(const GArray *mappings, uint64_t address)
{
	const struct process_mapping *all = (const void *)mappings->data;
	size_t inside = 0;

	while (inside < mappings->len && all[inside].end <= address)
		inside++;
	if (inside == mappings->len || all[inside].start > address)
		return 0;

	/* Some linkers start a second segment in the file's first page, so the lowest counts. */
	uint64_t header = 0;

	for (size_t i = inside + 1; i-- > 0;) {
		if (strcmp(all[i].path, all[inside].path) != 0 ||
		    all[i].inode != all[inside].inode) {
			if (header)
				break;
		} else if (!all[i].offset) {
			header = all[i].start;
		} else if (header) {
			break;
		}
	}
	return header;
}

/* A copy with a zero byte after it, or NULL. */
static void *read_table(struct remote_reader *reader, uint64_t address, uint64_t size)
{
	if (!size || size > TABLE_SIZE_LIMIT)
		return NULL;

	g_autofree void *table = g_malloc0(size + 1);

	return remote_read(reader, address, table, size) ? g_steal_pointer(&table) : NULL;
}

/* Sets the bias. The result has a size of zero where the library has no dynamic segment. */
static Elf64_Phdr find_dynamic_segment(struct exports *exports, uint64_t start)
{
	Elf64_Phdr dynamic = { 0 };
	Elf64_Ehdr header;

	if (!remote_read(exports->reader, start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return dynamic;

	g_autofree Elf64_Phdr *segments = read_table(exports->reader, start + header.e_phoff,
						     header.e_phnum * sizeof(Elf64_Phdr));

	for (unsigned i = 0; segments && i < header.e_phnum; i++) {
		if (segments[i].p_type == PT_LOAD && !segments[i].p_offset)
			exports->bias = start - segments[i].p_vaddr;
		else if (segments[i].p_type == PT_DYNAMIC)
			dynamic = segments[i];
	}
	return dynamic;
}

/* The number of symbols is the end of the hash table's last chain, whose lowest bit is set. */
static size_t count_by_gnu_hash(struct remote_reader *reader, uint64_t table)
{
	struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
	} header;

	if (!remote_read(reader, table, &header, sizeof(header)))
		return 0;

	uint64_t buckets_start = table + sizeof(header) + header.filter_words * sizeof(uint64_t);
	uint64_t buckets_size = header.bucket_count * sizeof(uint32_t);
	g_autofree uint32_t *buckets = read_table(reader, buckets_start, buckets_size);
	uint32_t chain[256];
	size_t last = 0;

	for (uint32_t i = 0; buckets && i < header.bucket_count; i++)
		last = MAX(last, buckets[i]);

	size_t size = remote_read_some(reader,
				       buckets_start + buckets_size +
					       (last - header.first_symbol) * sizeof(uint32_t),
				       chain, sizeof(chain));

	for (size_t i = 0; last && i < size / sizeof(uint32_t); i++) {
		if (chain[i] & 1)
			return last + i + 1;
	}
	return 0;
}

static size_t count_by_hash(struct remote_reader *reader, uint64_t table)
{
	uint32_t header[2]; /* the numbers of buckets and of symbols */

	return remote_read(reader, table, header, sizeof(header)) ? header[1] : 0;
}

static bool read_symbols(struct exports *exports, uint64_t start)
{
	struct remote_reader *reader = exports->reader;
	Elf64_Phdr segment = find_dynamic_segment(exports, start);
	g_autofree Elf64_Dyn *entries =
		read_table(reader, exports->bias + segment.p_vaddr, segment.p_filesz);
	uint64_t symbols = 0, names = 0;

	for (size_t i = 0; entries && i < segment.p_filesz / sizeof(Elf64_Dyn); i++) {
		uint64_t value = entries[i].d_un.d_val;
		/* glibc's loader adds the bias to these entries, and musl's does not. */
		uint64_t address = value < start ? value + exports->bias : value;

		if (entries[i].d_tag == DT_NULL)
			break;
		if (entries[i].d_tag == DT_SYMTAB)
			symbols = address;
		else if (entries[i].d_tag == DT_STRTAB)
			names = address;
		else if (entries[i].d_tag == DT_STRSZ)
			exports->names_size = value;
		else if (entries[i].d_tag == DT_GNU_HASH && !exports->count)
			exports->count = count_by_gnu_hash(reader, address);
		else if (entries[i].d_tag == DT_HASH && !exports->count)
			exports->count = count_by_hash(reader, address);
	}
	exports->symbols = read_table(reader, symbols, exports->count * sizeof(Elf64_Sym));
	exports->names = read_table(reader, names, exports->names_size);
	return exports->symbols && exports->names;
}

struct exports *exports_read(struct remote_reader *reader, uint64_t header, GError **error)
{
	scoped(exports) exports = g_new0(struct exports, 1);

	exports->reader = reader;
	if (read_symbols(exports, header))
		return g_steal_pointer(&exports);
	error_set(error, ERROR_UNSUPPORTED, "its library has no table of symbols");
	return NULL;
}

void exports_destroy(struct exports *exports)
{
	g_free(exports->symbols);
	g_free(exports->names);
	g_free(exports);
}

uint64_t exports_find(const struct exports *exports, const char *name)
{
	for (size_t i = 0; i < exports->count; i++) {
		const Elf64_Sym *symbol = &exports->symbols[i];

		if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < exports->names_size &&
		    strcmp(exports->names + symbol->st_name, name) == 0)
			return exports->bias + symbol->st_value;
	}
	return 0;
}
