#include "symbols/generated_script.h"

#include "base/search.h"

#include <string.h>

enum {
	/* Tools misplace a few segments. A map of another text has far more that do not fit. */
	SEGMENTS_FOR_A_MISFIT = 100,
	LONGEST_CLASS = 1 << 16, /* from its name to its constructor */
};

/* Only comments and blank lines may follow it, which tells it from such words in a string. */
char *script_map_url(const char *text, size_t size)
{
	static const char key[] = "sourceMappingURL=";

	for (const char *end = text + size, *start; end > text; end = start - (start > text)) {
		for (start = end; start > text && start[-1] != '\n' && start[-1] != '\r';)
			start--;

		g_autofree char *line = g_strstrip(g_strndup(start, (size_t)(end - start)));
		char *found = g_strrstr(line, key);

		if (found && found - line >= 4 && found[-4] == '/' && strchr("/*", found[-3]) &&
		    strchr("#@", found[-2]) && found[-1] == ' ') {
			char *url = found + strlen(key);

			if (found[-3] == '*' && g_str_has_suffix(url, "*/"))
				url[strlen(url) - 2] = '\0';
			return *g_strchomp(url) && !strpbrk(url, "\"`") ? g_strdup(url) : NULL;
		}
		if (*line && !g_str_has_prefix(line, "//") && !g_str_has_prefix(line, "/*"))
			break;
	}
	return NULL;
}

char *data_url_decode(const char *url, size_t *size)
{
	const char *comma = strchr(url, ',');

	if (!comma)
		return NULL;
	if (g_strstr_len(url, comma - url, ";base64"))
		return (char *)g_base64_decode(comma + 1, size);

	char *text = g_uri_unescape_string(comma + 1, NULL);

	*size = text ? strlen(text) : 0;
	return text;
}

/* A byte that is no UTF-8 counts as one character, and so does a NUL. */
static void take_text(struct generated_script *script, const char *text, size_t size)
{
	script->has_mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0;

	size_t skipped = script->has_mark ? 3 : 0;
	g_autofree char *valid = g_utf8_make_valid(text + skipped, (gssize)(size - skipped));
	glong length = 0;
	uint32_t next = 0;

	script->units = g_utf8_to_utf16(valid, -1, NULL, &length, NULL);
	script->length = (uint32_t)length;
	script->line_starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_array_append_val(script->line_starts, next);
	while (next < script->length) {
		gunichar2 unit = script->units[next++];

		if (unit == '\n' || (unit == '\r' && script->units[next] != '\n') ||
		    unit == 0x2028 || unit == 0x2029)
			g_array_append_val(script->line_starts, next);
	}
}

/* Fails for a place beyond the end of its line. */
static bool offset_of(const struct generated_script *script, struct text_place place,
		      uint32_t *offset)
{
	const uint32_t *starts = (const uint32_t *)script->line_starts->data;

	if (place.line >= script->line_starts->len)
		return false;

	uint32_t end =
		place.line + 1 < script->line_starts->len ? starts[place.line + 1] : script->length;

	*offset = starts[place.line] + place.column;
	return place.column <= end - starts[place.line];
}

static struct text_place place_of(const struct generated_script *script, uint32_t offset)
{
	const uint32_t *starts = (const uint32_t *)script->line_starts->data;
	size_t line = search_first(i, 1, script->line_starts->len, starts[i] > offset) - 1;

	return (struct text_place){ (uint32_t)line, offset - starts[line] };
}

static bool is_letter(gunichar unit)
{
	return unit >= 0x80 || unit == '_' || unit == '$' || g_ascii_isalnum((char)unit);
}

static bool is_within_word(const struct generated_script *script, uint32_t offset)
{
	return offset && is_letter(script->units[offset - 1]) && is_letter(script->units[offset]);
}

/* A segment begins between two words, unless its tool makes one for every character. */
static bool map_fits(const struct generated_script *script)
{
	const struct segment *all = (const struct segment *)script->map->segments->data;
	uint32_t misfits = 0, offset = 0, last = 0;

	for (guint i = 0; i < script->map->segments->len; i++, last = offset) {
		if (!offset_of(script, all[i].generated, &offset) ||
		    (offset - last > 1 && is_within_word(script, offset)))
			misfits += all[i].file != NULL;
	}
	return misfits <= script->map->segments->len / SEGMENTS_FOR_A_MISFIT;
}

struct generated_script *generated_script_create(const char *text, size_t size,
						 struct source_map *map, GError **error)
{
	scoped(generated_script) script = g_new0(struct generated_script, 1);

	script->map = map;
	take_text(script, text, size);
	if (map_fits(script))
		return g_steal_pointer(&script);
	error_set(error, ERROR_FAILED, "it is for another version of the script");
	return NULL;
}

void generated_script_destroy(struct generated_script *script)
{
	source_map_destroy(script->map);
	g_array_unref(script->line_starts);
	g_free(script->units);
	g_free(script);
}

/* If this word or sign comes before `*at`, apart from spaces, `*at` goes to its start. */
static bool step_back(const struct generated_script *script, uint32_t *at, const char *token)
{
	uint32_t start = *at;

	while (start && script->units[start - 1] <= ' ')
		start--;
	for (const char *rest = token + strlen(token);
	     (rest = g_utf8_find_prev_char(token, rest));) {
		if (!start || script->units[--start] != g_utf8_get_char(rest))
			return false;
	}
	if (!*token || is_within_word(script, start))
		return false;
	*at = start;
	return true;
}

static const char *name_at(const struct generated_script *script, uint32_t offset)
{
	struct text_place place = place_of(script, offset);
	const struct segment *segment = source_map_find(script->map, place);

	return segment && segment->generated.column == place.column && segment->name &&
			       *segment->name
		       ? segment->name
		       : NULL;
}

/* The forms are "f(", "function f(", "f = function (", "f: async (" and their like. */
static bool step_to_name(const struct generated_script *script, uint32_t *at, const char *name)
{
	if (step_back(script, at, name))
		return true;
	step_back(script, at, "*");
	step_back(script, at, "function");
	step_back(script, at, "async");
	return (step_back(script, at, "=") || step_back(script, at, ":")) &&
	       step_back(script, at, name);
}

/* A constructor has the name of its class, which is given by "class C" or "C = class". */
static bool step_to_class(const struct generated_script *script, uint32_t *at, const char *name)
{
	if (!step_back(script, at, "constructor"))
		return false;
	for (uint32_t end = *at; end && *at - end < LONGEST_CLASS; end--) {
		uint32_t declared = end, assigned = end;

		if (is_within_word(script, end))
			continue;
		if (step_back(script, &declared, name) &&
		    step_back(script, &(uint32_t){ declared }, "class")) {
			*at = declared;
			return true;
		}
		if (step_back(script, &assigned, "class") && step_back(script, &assigned, "=") &&
		    step_back(script, &assigned, name)) {
			*at = assigned;
			return true;
		}
	}
	return false;
}

/* A minifier drops the name of a function that it moves to its only call. */
static char *name_in_original(const struct generated_script *script, uint32_t at)
{
	step_back(script, &at, "*");
	if (!step_back(script, &at, "function"))
		return NULL;
	step_back(script, &at, "async");

	struct text_place place = place_of(script, at);
	const struct segment *segment = source_map_find(script->map, place);
	size_t length = 0;
	const char *line =
		segment && segment->generated.column == place.column
			? original_file_line(segment->file, segment->original.line, &length)
			: NULL;

	if (!line || segment->original.column >= length)
		return NULL;

	g_autofree char *rest = g_strndup(line + segment->original.column,
					  MIN(length - segment->original.column, 256));
	g_auto(GStrv) pieces = g_regex_split_simple(
		"^(?:export +)?(?:default +)?(?:async +)?function[ *]+([\\w$]+) *[(<]", rest,
		G_REGEX_RAW, 0);

	return pieces[0] && pieces[1] ? g_strdup(pieces[1]) : NULL;
}

/* The name may be "get x", or be a path such as "a.b" for "a.prototype.b = function". */
char *generated_script_function(const struct generated_script *script, const char *name,
				struct text_place start)
{
	uint32_t at;

	if (!offset_of(script, start, &at) || !g_utf8_validate(name, -1, NULL))
		return NULL;
	if (!*name)
		return name_in_original(script, at);

	const char *path = strrchr(name, ' ') ? strrchr(name, ' ') + 1 : name;
	g_auto(GStrv) words = g_strsplit(path, ".", 0);
	guint index = g_strv_length(words);

	if (!index-- ||
	    !(step_to_class(script, &at, words[index]) || step_to_name(script, &at, words[index])))
		return NULL;
	do {
		const char *original = name_at(script, at);

		if (original) {
			g_free(words[index]);
			words[index] = g_strdup(original);
		}
		if (!step_back(script, &at, "."))
			break;
		if (step_back(script, &at, "prototype"))
			step_back(script, &at, ".");
	} while (index && step_back(script, &at, words[--index]));

	g_autofree char *joined = g_strjoinv(".", words);

	return g_strdup_printf("%.*s%s", (int)(path - name), name, joined);
}
