#include "runtime/dotnet/metadata.h"

#include "runtime/dotnet/file_part.h"

enum {
	MAGIC = 0x424a5342,
	TABLE_COUNT = 64,
	MOST_COLUMNS = 9,
	MOST_STREAMS = 16,
	LONGEST_STRING = 1024,
	HAS_EXTRA_WORD = 0x40,
};

/*
 * What a column holds. Its width depends on the size of the heap or of the tables that it points
 * into, so the place of a table follows only from the columns of all those before it.
 */
enum column {
	END,
	U16,
	U32,
	STRING, /* these three are in the order of the bits that say which heaps are large */
	GUID,
	BLOB,
	/* A row of one table, or of one of several. */
	TYPE,
	FIELD,
	METHOD,
	PARAMETER,
	EVENT,
	PROPERTY,
	MODULE_REF,
	ASSEMBLY_REF,
	DOCUMENT,
	TYPE_OR_REF,
	HAS_CONSTANT,
	HAS_ATTRIBUTE,
	HAS_MARSHAL,
	HAS_SECURITY,
	MEMBER_PARENT,
	HAS_SEMANTICS,
	METHOD_OR_REF,
	FORWARDED,
	IMPLEMENTATION,
	ATTRIBUTE_TYPE,
	SCOPE,
	TYPE_OR_METHOD,
	COLUMN_KINDS,
};

#define T(table) (UINT64_C(1) << (table))

static const struct {
	unsigned tag_bits; /* which say what table is meant */
	uint64_t tables;
} references[COLUMN_KINDS] = {
	[TYPE] = { 0, T(0x02) },
	[FIELD] = { 0, T(0x04) },
	[METHOD] = { 0, T(0x06) },
	[PARAMETER] = { 0, T(0x08) },
	[EVENT] = { 0, T(0x14) },
	[PROPERTY] = { 0, T(0x17) },
	[MODULE_REF] = { 0, T(0x1a) },
	[ASSEMBLY_REF] = { 0, T(0x23) },
	[DOCUMENT] = { 0, T(0x30) },
	[TYPE_OR_REF] = { 2, T(0x01) | T(0x02) | T(0x1b) },
	[HAS_CONSTANT] = { 2, T(0x04) | T(0x08) | T(0x17) },
	[HAS_ATTRIBUTE] = { 5, T(0x00) | T(0x01) | T(0x02) | T(0x04) | T(0x06) | T(0x08) | T(0x09) |
				       T(0x0a) | T(0x0e) | T(0x11) | T(0x14) | T(0x17) | T(0x1a) |
				       T(0x1b) | T(0x20) | T(0x23) | T(0x26) | T(0x27) | T(0x28) |
				       T(0x2a) | T(0x2b) | T(0x2c) },
	[HAS_MARSHAL] = { 1, T(0x04) | T(0x08) },
	[HAS_SECURITY] = { 2, T(0x02) | T(0x06) | T(0x20) },
	[MEMBER_PARENT] = { 3, T(0x01) | T(0x02) | T(0x06) | T(0x1a) | T(0x1b) },
	[HAS_SEMANTICS] = { 1, T(0x14) | T(0x17) },
	[METHOD_OR_REF] = { 1, T(0x06) | T(0x0a) },
	[FORWARDED] = { 1, T(0x04) | T(0x06) },
	[IMPLEMENTATION] = { 2, T(0x23) | T(0x26) | T(0x27) },
	[ATTRIBUTE_TYPE] = { 3, T(0x06) | T(0x0a) },
	[SCOPE] = { 2, T(0x00) | T(0x01) | T(0x1a) | T(0x23) },
	[TYPE_OR_METHOD] = { 1, T(0x02) | T(0x06) },
};

/*
 * Compilers do not write the tables that are missing here, or they come after those that we read.
 */
static const uint8_t schema[TABLE_COUNT][MOST_COLUMNS + 1] = {
	[0x00] = { U16, STRING, GUID, GUID, GUID },			  /* Module */
	[0x01] = { SCOPE, STRING, STRING },				  /* TypeRef */
	[0x02] = { U32, STRING, STRING, TYPE_OR_REF, FIELD, METHOD },	  /* TypeDef */
	[0x04] = { U16, STRING, BLOB },					  /* Field */
	[0x06] = { U32, U16, U16, STRING, BLOB, PARAMETER },		  /* MethodDef */
	[0x08] = { U16, U16, STRING },					  /* Param */
	[0x09] = { TYPE, TYPE_OR_REF },					  /* InterfaceImpl */
	[0x0a] = { MEMBER_PARENT, STRING, BLOB },			  /* MemberRef */
	[0x0b] = { U16, HAS_CONSTANT, BLOB },				  /* Constant */
	[0x0c] = { HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB },		  /* CustomAttribute */
	[0x0d] = { HAS_MARSHAL, BLOB },					  /* FieldMarshal */
	[0x0e] = { U16, HAS_SECURITY, BLOB },				  /* DeclSecurity */
	[0x0f] = { U16, U32, TYPE },					  /* ClassLayout */
	[0x10] = { U32, FIELD },					  /* FieldLayout */
	[0x11] = { BLOB },						  /* StandAloneSig */
	[0x12] = { TYPE, EVENT },					  /* EventMap */
	[0x14] = { U16, STRING, TYPE_OR_REF },				  /* Event */
	[0x15] = { TYPE, PROPERTY },					  /* PropertyMap */
	[0x17] = { U16, STRING, BLOB },					  /* Property */
	[0x18] = { U16, METHOD, HAS_SEMANTICS },			  /* MethodSemantics */
	[0x19] = { TYPE, METHOD_OR_REF, METHOD_OR_REF },		  /* MethodImpl */
	[0x1a] = { STRING },						  /* ModuleRef */
	[0x1b] = { BLOB },						  /* TypeSpec */
	[0x1c] = { U16, FORWARDED, STRING, MODULE_REF },		  /* ImplMap */
	[0x1d] = { U32, FIELD },					  /* FieldRVA */
	[0x20] = { U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING },  /* Assembly */
	[0x23] = { U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB }, /* AssemblyRef */
	[0x26] = { U32, STRING, BLOB },					  /* File */
	[0x27] = { U32, U32, STRING, STRING, IMPLEMENTATION },		  /* ExportedType */
	[0x28] = { U32, U32, STRING, IMPLEMENTATION },			  /* ManifestResource */
	[0x29] = { TYPE, TYPE },					  /* NestedClass */
	[0x2a] = { U16, U16, TYPE_OR_METHOD, STRING },			  /* GenericParam */
	[0x2b] = { METHOD_OR_REF, BLOB },				  /* MethodSpec */
	[0x30] = { BLOB, GUID, BLOB, GUID },				  /* Document */
	[0x31] = { DOCUMENT, BLOB }, /* MethodDebugInformation */
};

struct table {
	const uint8_t *rows; /* NULL where its place is unknown */
	uint32_t count;
	uint8_t row_size;
	uint8_t offsets[MOST_COLUMNS + 1];
};

struct metadata {
	GBytes *bytes;
	struct cursor strings;
	struct cursor blobs;
	struct cursor pdb;
	struct table tables[TABLE_COUNT];
};

static uint8_t column_width(const struct metadata *metadata, enum column kind, uint8_t large_heaps)
{
	if (kind == U16 || kind == U32)
		return kind == U16 ? 2 : 4;
	if (kind <= BLOB)
		return large_heaps >> (kind - STRING) & 1 ? 4 : 2;
	for (unsigned table = 0; table < TABLE_COUNT; table++) {
		if (references[kind].tables & T(table) &&
		    metadata->tables[table].count >> (16 - references[kind].tag_bits))
			return 4;
	}
	return 2;
}

static bool read_tables(struct metadata *metadata, struct cursor cur)
{
	cursor_bytes(&cur, 6);

	uint8_t large_heaps = cursor_u8(&cur);

	cursor_u8(&cur);

	uint64_t present = cursor_u64(&cur);

	cursor_u64(&cur); /* which are sorted */
	for (unsigned number = 0; number < TABLE_COUNT; number++)
		metadata->tables[number].count = present & T(number) ? cursor_u32(&cur) : 0;
	if (large_heaps & HAS_EXTRA_WORD)
		cursor_u32(&cur);
	for (unsigned number = 0; number < TABLE_COUNT; number++) {
		struct table *table = &metadata->tables[number];

		/* A type's name would be wrong without the table of the types around it. */
		if (table->count && !schema[number][0])
			return number > TABLE_NESTED_CLASS && !cur.overrun;
		for (size_t i = 0; schema[number][i]; i++) {
			table->row_size += column_width(metadata, schema[number][i], large_heaps);
			table->offsets[i + 1] = table->row_size;
		}
		table->rows = cursor_array(&cur, table->count, table->row_size);
	}
	return !cur.overrun;
}

static struct cursor find_stream(struct cursor root, const char *wanted)
{
	struct cursor cur = root;
	bool has_magic = cursor_u32(&cur) == MAGIC;

	cursor_u64(&cur);
	cursor_bytes(&cur, cursor_u32(&cur)); /* the version, as text */
	cursor_u16(&cur);

	unsigned count = cursor_u16(&cur);

	for (unsigned i = 0; has_magic && i < MIN(count, MOST_STREAMS); i++) {
		uint32_t offset = cursor_u32(&cur), size = cursor_u32(&cur);
		const char *name = cursor_string(&cur);

		cursor_bytes(&cur, ~strlen(name) & 3);
		if (strcmp(name, wanted) == 0) {
			cursor_bytes(&root, offset);
			return cursor_slice(&root, size);
		}
	}
	return cursor_over(NULL, 0);
}

struct metadata *metadata_create(GBytes *bytes)
{
	struct cursor root = cursor_over_bytes(bytes);
	g_autofree struct metadata *metadata = g_new0(struct metadata, 1);

	if (!read_tables(metadata, find_stream(root, "#~")))
		return NULL;
	metadata->bytes = g_bytes_ref(bytes);
	metadata->strings = find_stream(root, "#Strings");
	metadata->blobs = find_stream(root, "#Blob");
	metadata->pdb = find_stream(root, "#Pdb");
	return g_steal_pointer(&metadata);
}

void metadata_destroy(struct metadata *metadata)
{
	g_bytes_unref(metadata->bytes);
	g_free(metadata);
}

uint32_t metadata_row_count(const struct metadata *metadata, enum metadata_table table)
{
	return metadata->tables[table].rows ? metadata->tables[table].count : 0;
}

uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
		       unsigned column)
{
	const struct table *layout = &metadata->tables[table];

	if (!row || row > metadata_row_count(metadata, table))
		return 0;

	struct cursor cell = cursor_over(layout->rows + (size_t)(row - 1) * layout->row_size +
						 layout->offsets[column],
					 layout->offsets[column + 1] - layout->offsets[column]);

	return cursor_remaining(&cell) == 2 ? cursor_u16(&cell) : cursor_u32(&cell);
}

const char *metadata_string(const struct metadata *metadata, uint32_t index)
{
	struct cursor cur = metadata->strings;

	cursor_bytes(&cur, index);
	cur = cursor_slice(&cur, MIN(cursor_remaining(&cur), LONGEST_STRING + 1));
	return cursor_string(&cur);
}

struct cursor metadata_blob(const struct metadata *metadata, uint32_t index)
{
	struct cursor cur = metadata->blobs;

	cursor_bytes(&cur, index);
	return cursor_slice(&cur, blob_unsigned(&cur));
}

struct cursor metadata_pdb_stream(const struct metadata *metadata)
{
	return metadata->pdb;
}

/* The top bits of the first byte say whether the number has 7, 14 or 29 bits. */
static uint32_t take_compressed(struct cursor *cur, unsigned *bits)
{
	uint32_t value = cursor_u8(cur);
	unsigned more_bytes = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;

	*bits = more_bytes == 0 ? 7 : more_bytes == 1 ? 14 : 29;
	while (more_bytes--)
		value = value << 8 | cursor_u8(cur);
	return value & ((UINT32_C(1) << *bits) - 1);
}

uint32_t blob_unsigned(struct cursor *cur)
{
	unsigned bits;

	return take_compressed(cur, &bits);
}

/* The sign has been rotated into the lowest bit. */
int32_t blob_signed(struct cursor *cur)
{
	unsigned bits;
	uint32_t value = take_compressed(cur, &bits);

	return (int32_t)(value >> 1) - (value & 1 ? 1 << (bits - 1) : 0);
}
