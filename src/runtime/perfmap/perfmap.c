#include "runtime/perfmap/perfmap.h"

#include "base/files.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
	READ_SIZE = 256 << 10,
	/*
	 * The rest of a longer line is dropped, so that a file with no newline cannot fill memory.
	 */
	LONGEST_LINE = 4 << 20,
};

char *perfmap_path(int own_pid)
{
	return g_strdup_printf("/tmp/perf-%d.map", own_pid);
}

static int hex_value(char character)
{
	if (character >= '0' && character <= '9')
		return character - '0';
	character |= 0x20;
	return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

/* A number and the blanks after it. NULL where either is missing, or the number is too large. */
static char *take_hex(char *at, uint64_t *number)
{
	if (at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;

	const char *start = at;
	uint64_t value = 0;

	for (int digit; (digit = hex_value(*at)) >= 0; at++) {
		if (value >> 60)
			return NULL;
		value = value << 4 | (uint64_t)digit;
	}
	*number = value;
	return at > start && is_blank(*at) ? skip_blanks(at) : NULL;
}

/* `end` is where the newline was. */
static void parse_line(struct perfmap_parser *parser, char *line, char *end)
{
	struct sighting sighting = {
		.origin = ORIGIN_PERF_MAP,
		.absent = parser->absent,
		.seen = parser->seen,
	};
	uint64_t size = 0;

	while (end > line && is_blank(end[-1]))
		end--;
	*end = '\0';
	parser->lines++;
	if (line[0] == '\xef' && line[1] == '\xbb' && line[2] == '\xbf')
		line += 3;
	/* A writer that reopened a truncated file leaves a hole before its next line. */
	while (line < end && (!*line || is_blank(*line)))
		line++;
	if (line == end)
		return;

	char *at = take_hex(line, &sighting.address);

	sighting.symbol = at ? take_hex(at, &size) : NULL;
	if (!sighting.symbol || size > UINT32_MAX || sighting.address + size < size) {
		if (!parser->skipped++)
			parser->first_skipped = parser->lines;
		return;
	}
	sighting.size = (uint32_t)size;
	if (size)
		parser->sink->appeared(parser->sink->context, &sighting);
}

static void keep_partial(struct perfmap_parser *parser, const char *text, size_t size)
{
	if (!parser->partial)
		parser->partial = g_string_new(NULL);
	g_string_append_len(parser->partial, text,
			    (gssize)MIN(size, LONGEST_LINE - parser->partial->len));
}

static void parse_partial(struct perfmap_parser *parser)
{
	parse_line(parser, parser->partial->str, parser->partial->str + parser->partial->len);
	g_string_free(g_steal_pointer(&parser->partial), TRUE);
}

void perfmap_parser_feed(struct perfmap_parser *parser, char *text, size_t size)
{
	const char *end = text + size;

	if (!size)
		return;
	text += parser->after_cr && *text == '\n';
	parser->after_cr = end[-1] == '\r';
	text_unify_line_ends(text, (size_t)(end - text));
	for (char *newline; (newline = memchr(text, '\n', (size_t)(end - text)));
	     text = newline + 1) {
		if (parser->partial) {
			keep_partial(parser, text, (size_t)(newline - text));
			parse_partial(parser);
		} else {
			parse_line(parser, text, newline);
		}
	}
	if (text < end)
		keep_partial(parser, text, (size_t)(end - text));
}

void perfmap_parser_finish(struct perfmap_parser *parser, const char *path, struct notices *notices)
{
	if (parser->partial)
		parse_partial(parser);
	if (parser->skipped)
		notice(notices,
		       "%s: skipped %" PRIu64
		       " line%s without an address, a size and a name (the first is line %" PRIu64
		       ")",
		       path, parser->skipped, parser->skipped == 1 ? "" : "s",
		       parser->first_skipped);
	parser->lines = parser->skipped = 0;
}

static bool feed_utf16(struct perfmap_parser *parser, int fd, const char *path, GError **error)
{
	size_t size;
	g_autofree char *wide = lseek(fd, 0, SEEK_SET) == 0 ? read_all(fd, &size) : NULL;

	if (!wide)
		return fail_errno(error, "cannot read %s", path);

	g_autofree char *text = text_from_utf16(wide, &size, path, error);

	if (!text)
		return false;
	perfmap_parser_feed(parser, text, size);
	return true;
}

static bool feed_file(struct perfmap_parser *parser, int fd, const char *path, GError **error)
{
	g_autofree char *buffer = g_malloc(READ_SIZE);

	for (uint64_t offset = 0;;) {
		ssize_t count = read_at(fd, buffer, READ_SIZE, offset);

		if (count <= 0)
			return count == 0 || fail_errno(error, "cannot read %s", path);
		if (!offset && text_has_utf16_mark(buffer, (size_t)count))
			return feed_utf16(parser, fd, path, error);
		perfmap_parser_feed(parser, buffer, (size_t)count);
		offset += (uint64_t)count;
	}
}

bool perfmap_read(int fd, const char *path, const struct sighting_sink *sink,
		  struct notices *notices, GError **error)
{
	struct perfmap_parser parser = { .sink = sink };
	bool ok = feed_file(&parser, fd, path, error);

	perfmap_parser_finish(&parser, path, notices);
	return ok;
}
