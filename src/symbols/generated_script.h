/* A JavaScript file that a compiler or a minifier has written, together with its source map. */
#pragma once

#include "symbols/source_map.h"

struct generated_script {
	struct source_map *map;
	gunichar2 *units; /* its text, without a byte-order mark */
	uint32_t length;
	bool has_mark;
	GArray *line_starts; /* of uint32_t */
};

/* What the comment at the end of a script gives as its sourceMappingURL, for g_free(); or NULL. */
char *script_map_url(const char *text, size_t size);

/* The contents of a data: URL, for g_free(); or NULL. */
char *data_url_decode(const char *url, size_t *size);

/* Takes over the map. Fails where that is seen to be the map of some other text. */
struct generated_script *generated_script_create(const char *text, size_t size,
						 struct source_map *map, GError **error);
void generated_script_destroy(struct generated_script *script);
DEFINE_SCOPED(generated_script, generated_script_destroy)

/*
 * The original name of a function, for g_free(); or NULL where the map does not tell. `name` is the
 * one that it has in the script, or "". `start` is where its parameters begin.
 */
char *generated_script_function(const struct generated_script *script, const char *name,
				struct text_place start);
