/* A perf map, which must give the same bodies whether it is read whole or as it grows. */
#include "fuzz.h"

#include "base/files.h"
#include "base/text.h"
#include "runtime/perfmap/perfmap.h"

static const GPtrArray *read_in_pieces(struct timeline *timeline, const uint8_t *data, size_t size)
{
	struct sighting_sink sink = timeline_sink(timeline);
	struct perfmap_parser parser = { .sink = &sink };

	for (size_t at = 0, length; at < size; at += length) {
		length = MIN((size_t)data[at] + 1, size - at);

		g_autofree char *piece = g_memdup2(data + at, length);

		perfmap_parser_feed(&parser, piece, length);
	}
	perfmap_parser_finish(&parser, "map", NULL);
	return timeline_claims(timeline);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(timeline) whole = timeline_create(1, NULL);
	scoped(timeline) grown = timeline_create(1, NULL);
	struct sighting_sink sink = timeline_sink(whole);
	scoped_fd fd = open_regular(fuzz_file(data, size), NULL);

	perfmap_read(fd, "map", &sink, NULL, NULL);

	const GPtrArray *expected = timeline_claims(whole);
	const GPtrArray *found = read_in_pieces(grown, data, size);

	fuzz_timeline(whole);
	if (text_has_utf16_mark((const char *)data, size))
		return 0;
	g_assert(found->len == expected->len);
	for (guint i = 0; i < found->len; i++) {
		const struct sighting *a = &((struct claim *)found->pdata[i])->sighting;
		const struct sighting *b = &((struct claim *)expected->pdata[i])->sighting;

		g_assert(a->address == b->address && a->size == b->size);
		g_assert(strcmp(a->symbol, b->symbol) == 0);
	}
	return 0;
}
