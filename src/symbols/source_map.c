#include "symbols/source_map.h"

#include "base/compare.h"
#include "base/search.h"

#include <json_object.h>
#include <json_tokener.h>
#include <string.h>

enum {
	MOST_SEGMENTS = 1 << 24,
	LONGEST_PATH = 4096,
	/* Each path repeats the root and the folder, so a small map could need much memory. */
	MOST_PATH_BYTES = 64 << 20,
};

/* The numbers of a segment. Each is given as its difference from the one before. */
enum field {
	FIELD_COLUMN,
	FIELD_FILE,
	FIELD_ORIGINAL_LINE,
	FIELD_ORIGINAL_COLUMN,
	FIELD_NAME,
	FIELD_COUNT,
};

/* One map without sections, which may itself be a section. */
struct section {
	struct source_map *map;
	struct text_place start;
	GPtrArray *files;
	GPtrArray *names;
};

char *path_of_url(const char *url, const char *folder)
{
	bool is_file_url = g_str_has_prefix(url, "file:///");

	if (!is_file_url && (g_uri_peek_scheme(url) || g_str_has_prefix(url, "//")))
		return NULL;
	url += is_file_url ? strlen("file://") : 0;

	g_autofree char *path = g_uri_unescape_segment(url, url + strcspn(url, "?#"), NULL);

	return g_canonicalize_filename(path ?: url, folder);
}

static struct json_object *member(struct json_object *object, const char *key, enum json_type type)
{
	struct json_object *value = NULL;

	json_object_object_get_ex(object, key, &value);
	return json_object_is_type(value, type) ? value : NULL;
}

static size_t length_of(struct json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

static const char *string_at(struct json_object *array, size_t index)
{
	struct json_object *value = array ? json_object_array_get_idx(array, index) : NULL;

	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

static struct original_file *add_file(struct source_map *map, const char *root, const char *name,
				      const char *folder)
{
	if (!name || strlen(root) + strlen(name) > LONGEST_PATH)
		return NULL;

	g_autofree char *url =
		!*root || g_uri_peek_scheme(name)
			? g_strdup(name)
			: g_strconcat(root, g_str_has_suffix(root, "/") ? "" : "/", name, NULL);
	g_autofree char *path = path_of_url(url, folder);
	struct original_file *file = arena_new(&map->arena, struct original_file);

	file->path = arena_string(&map->arena, path ?: url);
	map->path_bytes += strlen(file->path);
	g_ptr_array_add(map->files, file);
	return file;
}

static void read_files(struct section *section, struct json_object *json, const char *folder)
{
	const char *root = json_object_get_string(member(json, "sourceRoot", json_type_string));
	struct json_object *sources = member(json, "sources", json_type_array);
	struct json_object *contents = member(json, "sourcesContent", json_type_array);

	for (size_t i = 0; i < length_of(sources) && section->map->path_bytes <= MOST_PATH_BYTES;
	     i++) {
		struct original_file *file =
			add_file(section->map, root ?: "", string_at(sources, i), folder);

		if (file)
			file->content = arena_string(&section->map->arena, string_at(contents, i));
		g_ptr_array_add(section->files, file);
	}
}

/* Each base64 digit has five bits of the number, and one that says that more follow. */
static bool take_number(const char **text, int64_t *number)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	int64_t bits = 0;

	for (int shift = 0; shift < 35; shift += 5) {
		const char *digit = **text ? strchr(digits, **text) : NULL;

		if (!digit)
			break;
		++*text;
		bits |= ((digit - digits) & 31) << shift;
		if (digit - digits < 32) {
			*number = bits & 1 ? -(bits >> 1) : bits >> 1;
			return true;
		}
	}
	return false;
}

/* Gives how many fields the segment has, or 0 where it is malformed. */
static int take_fields(const char **text, int64_t fields[FIELD_COUNT])
{
	int count = 0;

	for (int64_t change; **text && **text != ',' && **text != ';'; count++) {
		if (count == FIELD_COUNT || !take_number(text, &change))
			return 0;
		fields[count] += change;
		if (fields[count] < 0 || fields[count] > INT32_MAX)
			return 0;
	}
	return count == 1 || count > FIELD_ORIGINAL_COLUMN ? count : 0;
}

static bool add_segment(struct section *section, uint32_t line, const int64_t *fields, int count)
{
	struct segment segment = {
		{ section->start.line + line,
		  (uint32_t)fields[FIELD_COLUMN] + (line ? 0 : section->start.column) },
		{ (uint32_t)fields[FIELD_ORIGINAL_LINE], (uint32_t)fields[FIELD_ORIGINAL_COLUMN] },
	};

	if (!count || section->map->segments->len >= MOST_SEGMENTS ||
	    (count > FIELD_FILE && fields[FIELD_FILE] >= section->files->len) ||
	    (count > FIELD_NAME && fields[FIELD_NAME] >= section->names->len))
		return false;
	if (count > FIELD_FILE)
		segment.file = section->files->pdata[fields[FIELD_FILE]];
	if (count > FIELD_NAME)
		segment.name = section->names->pdata[fields[FIELD_NAME]];
	g_array_append_val(section->map->segments, segment);
	return true;
}

static bool read_segments(struct section *section, const char *text, GError **error)
{
	int64_t fields[FIELD_COUNT] = { 0 };

	for (uint32_t line = 0; *text;) {
		if (*text == ';') {
			line++;
			fields[FIELD_COLUMN] = 0;
		}
		if (*text == ';' || *text == ',')
			text++;
		else if (!add_segment(section, line, fields, take_fields(&text, fields)))
			return fail(error, ERROR_FAILED, "its mappings for line %u are malformed",
				    line + 1);
	}
	return true;
}

static bool read_section(struct source_map *map, struct json_object *json, struct text_place start,
			 const char *folder, GError **error)
{
	const char *mappings = json_object_get_string(member(json, "mappings", json_type_string));
	struct json_object *names = member(json, "names", json_type_array);
	g_autoptr(GPtrArray) own_files = g_ptr_array_new();
	g_autoptr(GPtrArray) own_names = g_ptr_array_new();
	struct section section = { map, start, own_files, own_names };

	if (!mappings)
		return fail(error, ERROR_FAILED, "it has no mappings");
	read_files(&section, json, folder);
	if (map->path_bytes > MOST_PATH_BYTES)
		return fail(error, ERROR_CORRUPT, "its paths take more than %d MB",
			    MOST_PATH_BYTES >> 20);
	for (size_t i = 0; i < length_of(names); i++)
		g_ptr_array_add(own_names, (char *)arena_string(&map->arena, string_at(names, i)));
	return read_segments(&section, mappings, error);
}

/* A segment without a file begins each section, so that the one before does not reach into it. */
static bool read_sections(struct source_map *map, struct json_object *sections, const char *folder,
			  GError **error)
{
	for (size_t i = 0; i < length_of(sections); i++) {
		struct json_object *section = json_object_array_get_idx(sections, i);
		struct json_object *offset = member(section, "offset", json_type_object);
		int32_t line = json_object_get_int(member(offset, "line", json_type_int));
		int32_t column = json_object_get_int(member(offset, "column", json_type_int));
		struct segment first = { { (uint32_t)line, (uint32_t)column } };

		if (!offset || line < 0 || column < 0)
			return fail(error, ERROR_FAILED, "its section %zu has no offset", i + 1);
		g_array_append_val(map->segments, first);
		if (!read_section(map, member(section, "map", json_type_object), first.generated,
				  folder, error))
			return false;
	}
	return true;
}

/* A map may begin with a byte-order mark, or with a line that keeps browsers from running it. */
static struct json_object *parse_json(const char *text, size_t size, GError **error)
{
	const char *start = text;

	if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
		start += 3;
	else if (size >= 3 && memcmp(text, ")]}", 3) == 0)
		start = memchr(text, '\n', size) ?: text;

	struct json_tokener *tokener = json_tokener_new();
	struct json_object *json = json_tokener_parse_ex(
		tokener, start, (int)MIN(size - (size_t)(start - text), INT32_MAX));
	enum json_tokener_error cause = json_tokener_get_error(tokener);

	json_tokener_free(tokener);
	if (cause == json_tokener_continue)
		error_set(error, ERROR_FAILED, "it is cut short");
	else if (!json)
		error_set(error, ERROR_FAILED, "it is not JSON");
	return json;
}

static uint64_t order_of(struct text_place place)
{
	return (uint64_t)place.line << 32 | place.column;
}

static int compare_segments(const void *a, const void *b)
{
	return compare_u64(order_of(((const struct segment *)a)->generated),
			   order_of(((const struct segment *)b)->generated));
}

static bool read_map(struct source_map *map, struct json_object *json, const char *folder,
		     GError **error)
{
	struct json_object *sections = member(json, "sections", json_type_array);

	if (json_object_get_int(member(json, "version", json_type_int)) != 3)
		return fail(error, ERROR_UNSUPPORTED, "it is not a source map of version 3");
	return sections ? read_sections(map, sections, folder, error)
			: read_section(map, json, (struct text_place){ 0 }, folder, error);
}

struct source_map *source_map_parse(const char *text, size_t size, const char *folder,
				    GError **error)
{
	scoped(source_map) map = g_new0(struct source_map, 1);
	struct json_object *json = parse_json(text, size, error);

	map->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
	map->files = g_ptr_array_new();

	bool is_read = json && read_map(map, json, folder, error);

	json_object_put(json);
	if (!is_read)
		return NULL;
	g_array_sort(map->segments, compare_segments);
	return g_steal_pointer(&map);
}

void source_map_destroy(struct source_map *map)
{
	for (guint i = 0; i < map->files->len; i++)
		g_clear_pointer(&((struct original_file *)map->files->pdata[i])->lines,
				g_ptr_array_unref);
	g_ptr_array_unref(map->files);
	g_array_unref(map->segments);
	arena_deinit(&map->arena);
	g_free(map);
}

const struct segment *source_map_find(const struct source_map *map, struct text_place place)
{
	const struct segment *all = (const struct segment *)map->segments->data;
	size_t after = search_first(i, 0, map->segments->len,
				    order_of(all[i].generated) > order_of(place));

	return after && all[after - 1].generated.line == place.line && all[after - 1].file
		       ? &all[after - 1]
		       : NULL;
}

const struct segment *source_map_find_line(const struct source_map *map, uint32_t line)
{
	const struct segment *all = (const struct segment *)map->segments->data, *first = NULL;

	for (size_t at = search_first(i, 0, map->segments->len, all[i].generated.line >= line);
	     at < map->segments->len && all[at].generated.line == line; at++) {
		if (!first && all[at].file)
			first = &all[at];
		if (all[at].file &&
		    (all[at].file != first->file || all[at].original.line != first->original.line))
			return NULL;
	}
	return first;
}

const char *original_file_line(struct original_file *file, uint32_t line, size_t *length)
{
	if (!file->content)
		return NULL;
	if (!file->lines) {
		const char *at = file->content;

		at += g_str_has_prefix(at, "\xef\xbb\xbf") ? 3 : 0;
		for (file->lines = g_ptr_array_new(); *at;) {
			g_ptr_array_add(file->lines, (char *)at);
			at += strcspn(at, "\r\n");
			at += at[0] == '\r';
			at += at[0] == '\n';
		}
	}
	if (line >= file->lines->len)
		return NULL;
	*length = strcspn(file->lines->pdata[line], "\r\n");
	return file->lines->pdata[line];
}
