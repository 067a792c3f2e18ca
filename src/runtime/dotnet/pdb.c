#include "runtime/dotnet/pdb.h"

#include "base/arena.h"
#include "base/intmap.h"
#include "runtime/dotnet/assembly.h"
#include "runtime/dotnet/metadata.h"

enum {
	LONGEST_PATH = 4096,
	MOST_PATH_BYTES = 16 << 20,
	MOST_POINTS = 1 << 16,

	DOCUMENT_NAME = 0,
	METHOD_DOCUMENT = 0,
	METHOD_POINTS = 1,
};

struct pdb {
	struct metadata *metadata;
	struct intmap paths; /* by document */
	struct arena arena;
};

struct pdb *pdb_create(GBytes *bytes, const uint8_t *id)
{
	scoped(metadata) metadata = metadata_create(bytes);

	if (!metadata)
		return NULL;

	struct cursor stream = metadata_pdb_stream(metadata);
	const uint8_t *own_id = cursor_bytes(&stream, PDB_ID_SIZE);

	if (!own_id || memcmp(own_id, id, PDB_ID_SIZE) != 0)
		return NULL;

	struct pdb *pdb = g_new0(struct pdb, 1);

	pdb->metadata = g_steal_pointer(&metadata);
	return pdb;
}

void pdb_destroy(struct pdb *pdb)
{
	metadata_destroy(pdb->metadata);
	intmap_deinit(&pdb->paths);
	arena_deinit(&pdb->arena);
	g_free(pdb);
}

/*
 * Takes a point's stretch of source, and gives its first line. Each is relative to the one before.
 */
static uint32_t take_line(struct cursor *cur, uint32_t *last_line)
{
	uint32_t height = blob_unsigned(cur);
	uint32_t width = blob_unsigned(cur);

	if (!height && !width)
		return 0;
	*last_line = *last_line ? *last_line + (uint32_t)blob_signed(cur) : blob_unsigned(cur);
	blob_unsigned(cur); /* the column */
	return *last_line;
}

GArray *pdb_sequence_points(const struct pdb *pdb, uint32_t method_token)
{
	uint32_t row = token_row(method_token, TABLE_METHOD), last_line = 0;
	struct cursor cur =
		metadata_blob(pdb->metadata,
			      metadata_cell(pdb->metadata, TABLE_METHOD_DEBUG, row, METHOD_POINTS));
	GArray *points = g_array_new(FALSE, FALSE, sizeof(struct sequence_point));
	struct sequence_point point = {
		.document = metadata_cell(pdb->metadata, TABLE_METHOD_DEBUG, row, METHOD_DOCUMENT),
	};

	blob_unsigned(&cur); /* the signature of its variables */
	if (!point.document)
		point.document = blob_unsigned(&cur);
	for (unsigned records = 0; cursor_remaining(&cur) && records < MOST_POINTS; records++) {
		uint32_t step = blob_unsigned(&cur);

		if (!step && points->len) {
			point.document = blob_unsigned(&cur);
			continue;
		}
		point.il_offset += step;
		point.line = take_line(&cur, &last_line);
		g_array_append_val(points, point);
	}
	return cur.overrun || cursor_remaining(&cur) ? g_array_set_size(points, 0) : points;
}

/* A path is stored as its separator and its parts, which paths share. */
static char *join_path(const struct metadata *metadata, struct cursor parts)
{
	g_autoptr(GString) path = g_string_new(NULL);
	char separator[2] = { (char)cursor_u8(&parts) };

	if (cursor_remaining(&parts) > LONGEST_PATH)
		return NULL;
	while (cursor_remaining(&parts)) {
		struct cursor part = metadata_blob(metadata, blob_unsigned(&parts));

		if (part.overrun || path->len + cursor_remaining(&part) > LONGEST_PATH)
			return NULL;
		g_string_append_len(path, (const char *)part.at, (gssize)cursor_remaining(&part));
		g_string_append(path, cursor_remaining(&parts) ? separator : "");
	}
	/* The file's name is found after the last slash, also in what was built on Windows. */
	if (*separator == '\\')
		g_strdelimit(path->str, "\\", '/');
	return path->len ? g_strdup(path->str) : NULL;
}

const char *pdb_document(struct pdb *pdb, uint32_t document)
{
	const char *known = intmap_pointer(&pdb->paths, document);

	if (known || pdb->arena.used > MOST_PATH_BYTES)
		return known;

	uint32_t name = metadata_cell(pdb->metadata, TABLE_DOCUMENT, document, DOCUMENT_NAME);
	g_autofree char *path = join_path(pdb->metadata, metadata_blob(pdb->metadata, name));

	known = arena_string(&pdb->arena, path);
	if (known)
		intmap_claim(&pdb->paths, document)->pointer = (void *)known;
	return known;
}
