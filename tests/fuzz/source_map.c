/* A script, a NUL and its source map. Each segment must be found at its own place. */
#include "fuzz.h"

#include "symbols/generated_script.h"

#include <string.h>

static void look_up(const struct source_map *map, const struct segment *segment)
{
	const struct segment *found = source_map_find(map, segment->generated);
	size_t length;

	source_map_find_line(map, segment->generated.line);
	if (!found)
		return;
	g_assert(found->generated.line == segment->generated.line &&
		 found->generated.column == segment->generated.column);

	const char *line = original_file_line(found->file, found->original.line, &length);

	g_assert(!line || length <= strlen(line));
}

static void name_functions(const struct generated_script *script)
{
	static const char *const names[] = { "", "t", "e", "get n", "t.e.n", ".", " " };

	for (uint32_t column = 0; column < 400; column++) {
		for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
			g_free(generated_script_function(script, names[i],
							 (struct text_place){ 0, column }));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	size_t length = strnlen(text, size), skipped = MIN(length + 1, size), decoded;
	g_autofree char *url = script_map_url(text, length);
	struct source_map *map = source_map_parse(text + skipped, size - skipped, "/app", NULL);

	if (url) {
		g_free(data_url_decode(url, &decoded));
		g_free(path_of_url(url, "/app"));
	}
	if (!map)
		return 0;
	for (guint i = 0; i < map->segments->len; i++)
		look_up(map, &g_array_index(map->segments, struct segment, i));

	scoped(generated_script) script = generated_script_create(text, length, map, NULL);

	if (script)
		name_functions(script);
	return 0;
}
