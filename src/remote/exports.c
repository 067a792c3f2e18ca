#include "remote/exports.h"

#include "process/maps.h"

#include <libelf.h>
#include <string.h>

enum {
	MOST_SEGMENTS = 256,
	MOST_DYNAMIC_ENTRIES = 1024,
	LONGEST_CHAIN = 1024,
};

struct exports {
	struct remote_reader *reader;
	uint64_t bias;
	Elf64_Phdr *segments;
	size_t segment_count;
	/* The addresses of the tables. A library has one of the two hash tables, or both. */
	uint64_t symbols;
	uint64_t names;
	uint64_t gnu_hash;
	uint64_t hash;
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

static bool read_segments(struct exports *exports, uint64_t start)
{
	Elf64_Ehdr header;

	if (!remote_read(exports->reader, start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MOST_SEGMENTS)
		return false;
	exports->segments = g_new(Elf64_Phdr, header.e_phnum);
	if (!remote_read(exports->reader, start + header.e_phoff, exports->segments,
			 header.e_phnum * sizeof(Elf64_Phdr)))
		return false;
	exports->segment_count = header.e_phnum;
	for (size_t i = 0; i < exports->segment_count; i++) {
		if (exports->segments[i].p_type == PT_LOAD && !exports->segments[i].p_offset)
			exports->bias = start - exports->segments[i].p_vaddr;
	}
	for (size_t i = 0; i < exports->segment_count; i++)
		exports->segments[i].p_vaddr += exports->bias;
	return true;
}

static void find_tables(struct exports *exports, uint64_t start, uint64_t dynamic)
{
	Elf64_Dyn entry;

	for (size_t i = 0;
	     i < MOST_DYNAMIC_ENTRIES &&
	     remote_read(exports->reader, dynamic + i * sizeof(entry), &entry, sizeof(entry)) &&
	     entry.d_tag != DT_NULL;
	     i++) {
		uint64_t value = entry.d_un.d_val;
		/* glibc's loader adds the bias to these entries, and musl's does not. */
		uint64_t address = value < start ? value + exports->bias : value;

		if (entry.d_tag == DT_SYMTAB)
			exports->symbols = address;
		else if (entry.d_tag == DT_STRTAB)
			exports->names = address;
		else if (entry.d_tag == DT_GNU_HASH)
			exports->gnu_hash = address;
		else if (entry.d_tag == DT_HASH)
			exports->hash = address;
	}
}

struct exports *exports_read(struct remote_reader *reader, uint64_t header, GError **error)
{
	scoped(exports) exports = g_new0(struct exports, 1);

	exports->reader = reader;
	read_segments(exports, header);
	for (size_t i = 0; i < exports->segment_count; i++) {
		if (exports->segments[i].p_type == PT_DYNAMIC)
			find_tables(exports, header, exports->segments[i].p_vaddr);
	}
	if (exports->symbols && exports->names && (exports->gnu_hash || exports->hash))
		return g_steal_pointer(&exports);
	error_set(error, ERROR_UNSUPPORTED, "its library has no table of symbols");
	return NULL;
}

void exports_destroy(struct exports *exports)
{
	g_free(exports->segments);
	g_free(exports);
}

const Elf64_Phdr *exports_segments(const struct exports *exports, size_t *count)
{
	*count = exports->segment_count;
	return exports->segments;
}

static uint32_t element_of(const struct exports *exports, uint64_t table, uint64_t index)
{
	uint32_t value;

	return remote_read(exports->reader, table + index * sizeof(value), &value, sizeof(value))
		       ? value
		       : 0;
}

/* Whether the symbol with this number has this name. */
static bool try_symbol(const struct exports *exports, uint64_t number, const char *name,
		       Elf64_Sym *symbol)
{
	size_t size = strlen(name) + 1;
	g_autofree char *own = g_malloc(size);

	return remote_read(exports->reader, exports->symbols + number * sizeof(*symbol), symbol,
			   sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       remote_read(exports->reader, exports->names + symbol->st_name, own, size) &&
	       memcmp(own, name, size) == 0;
}

/* A bucket's symbols are neighbours. Each has its hash, whose lowest bit marks the last one. */
static bool find_by_gnu_hash(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
	} header;
	uint32_t hash = (uint32_t)elf_gnu_hash(name);

	if (!remote_read(exports->reader, exports->gnu_hash, &header, sizeof(header)) ||
	    !header.bucket_count)
		return false;

	uint64_t buckets =
		exports->gnu_hash + sizeof(header) + header.filter_words * sizeof(uint64_t);
	uint64_t first = element_of(exports, buckets, hash % header.bucket_count);

	for (uint64_t i = first; first && i < first + LONGEST_CHAIN; i++) {
		uint32_t own =
			element_of(exports, buckets, header.bucket_count + i - header.first_symbol);

		if (own >> 1 == hash >> 1 && try_symbol(exports, i, name, symbol))
			return true;
		if (own & 1)
			break;
	}
	return false;
}

/* Two counts are followed by the buckets, and by the number of each symbol's successor. */
static bool find_by_hash(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	uint64_t bucket_count = element_of(exports, exports->hash, 0);
	uint32_t number =
		bucket_count ? element_of(exports, exports->hash, 2 + elf_hash(name) % bucket_count)
			     : 0;

	for (size_t i = 0; number && i < LONGEST_CHAIN; i++) {
		if (try_symbol(exports, number, name, symbol))
			return true;
		number = element_of(exports, exports->hash, 2 + bucket_count + number);
	}
	return false;
}

uint64_t exports_find_function(const struct exports *exports, const char *name, uint64_t *size)
{
	Elf64_Sym symbol;

	if (!(exports->gnu_hash ? find_by_gnu_hash : find_by_hash)(exports, name, &symbol))
		return 0;
	*size = symbol.st_size;
	return exports->bias + symbol.st_value;
}

uint64_t exports_find(const struct exports *exports, const char *name)
{
	uint64_t size;

	return exports_find_function(exports, name, &size);
}
