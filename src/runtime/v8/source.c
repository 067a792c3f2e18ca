#include "runtime/v8/source.h"

#include "base/search.h"
#include "base/text.h"

#include <string.h>

enum {
	STRING_LENGTH = 12,
	STRING_CONTENTS = 16,
	STRING_EXTERNAL_CONTENTS = 24,
	FORM_MASK = 31,
	FORM_SEQUENTIAL_BYTES = 8,
	FORM_EXTERNAL_BYTES = 10,

	LONGEST_SOURCE = 32 << 20,
	LONGEST_KEPT_SOURCE = 8 << 20,
	CHUNK_SIZE = 64 << 10,

	LONGEST_WHOLE_LINE = 160,
	PIECE_STEP = 64,
	PIECE_MARGIN = 24,
};

/* The address of the characters of a string that has one byte for each, in one piece; or 0. */
static uint64_t plain_bytes(struct v8_heap *heap, uint64_t string, uint32_t type)
{
	if ((type & FORM_MASK) == FORM_SEQUENTIAL_BYTES)
		return string - 1 + STRING_CONTENTS;
	return (type & FORM_MASK) == FORM_EXTERNAL_BYTES
		       ? heap_field(heap, string, STRING_EXTERNAL_CONTENTS)
		       : 0;
}

/* A CR ends a line unless an LF follows. */
static bool has_lone_return(const char *at, const char *end)
{
	for (; (at = memchr(at, '\r', (size_t)(end - at))); at++) {
		if (at[1] != '\n')
			return true;
	}
	return false;
}

/* Nearly all large scripts have this form, and it needs no copy of the whole. */
static bool count_in_bytes(struct v8_source *source, struct v8_heap *heap, uint64_t address)
{
	g_autofree char *chunk = g_malloc(CHUNK_SIZE + 1);

	for (uint32_t done = 0; done < source->length; done += CHUNK_SIZE) {
		uint32_t left = source->length - done;
		const char *end = chunk + MIN(left, CHUNK_SIZE);

		chunk[end - chunk] = '\0';
		if (!remote_read(heap->reader, address + done, chunk, MIN(left, CHUNK_SIZE + 1)) ||
		    has_lone_return(chunk, end))
			return false;
		for (const char *at = chunk; (at = memchr(at, '\n', (size_t)(end - at))); at++) {
			uint32_t offset = done + (uint32_t)(at - chunk);

			g_array_append_val(source->line_ends, offset);
		}
	}
	return true;
}

static void count_in_units(struct v8_source *source, const GArray *text)
{
	const uint16_t *units = (const uint16_t *)text->data;

	g_array_set_size(source->line_ends, 0);
	source->length = text->len;
	for (uint32_t i = 0; i < source->length; i++) {
		uint16_t unit = units[i];

		if (G_LIKELY(unit > '\r' && unit < 0x2028))
			continue;
		if (unit == '\n' || (unit == '\r' && units[i + 1] != '\n') || unit == 0x2028 ||
		    unit == 0x2029)
			g_array_append_val(source->line_ends, i);
	}
}

/* V8 works out the ends of lines only when it needs them, so we count in the source. */
void v8_source_read(struct v8_source *source, struct v8_heap *heap, uint64_t string, bool keep_text)
{
	uint32_t type = heap_type(heap, &string);

	*source = (struct v8_source){ heap_u32(heap, string, STRING_LENGTH),
				      g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	keep_text &= source->length <= LONGEST_KEPT_SOURCE;

	uint64_t bytes = is_string_type(type) && source->length <= LONGEST_SOURCE && !keep_text
				 ? plain_bytes(heap, string, type)
				 : 0;

	if (bytes && count_in_bytes(source, heap, bytes))
		return;

	g_autoptr(GArray) units = heap_characters(heap, string, LONGEST_SOURCE);

	if (!units) {
		v8_source_deinit(source);
		return;
	}
	count_in_units(source, units);
	if (keep_text)
		source->units = g_steal_pointer(&units);
}

void v8_source_deinit(struct v8_source *source)
{
	g_clear_pointer(&source->line_ends, g_array_unref);
	g_clear_pointer(&source->units, g_array_unref);
	source->length = 0;
}

uint32_t v8_source_line(const struct v8_source *source, uint32_t offset, uint32_t *start)
{
	const uint32_t *ends = (const uint32_t *)source->line_ends->data;
	size_t index = search_first(i, 0, source->line_ends->len, ends[i] >= offset);

	*start = index ? ends[index - 1] + 1 : 0;
	return (uint32_t)index;
}

static void append_units(GString *text, const uint16_t *units, uint32_t start, uint32_t end)
{
	while (start < end) {
		gunichar character = utf16_take(units, end, &start);

		g_string_append_unichar(text,
					character < ' ' && character != '\t' ? ' ' : character);
	}
}

/* Pieces begin at fixed steps, so that neighbouring places share one. */
char *v8_source_text(const struct v8_source *source, uint32_t offset)
{
	if (!source->units || offset >= source->length)
		return NULL;

	uint32_t start, line = v8_source_line(source, offset, &start);
	uint32_t end = line < source->line_ends->len
			       ? g_array_index(source->line_ends, uint32_t, line)
			       : source->length;
	uint32_t from = start, to = end;

	if (end - start > LONGEST_WHOLE_LINE) {
		uint32_t step = offset - (offset - start) % PIECE_STEP;

		from = step - MIN(step - start, PIECE_MARGIN);
		to = MIN(end, step + PIECE_STEP + PIECE_MARGIN);
	}

	GString *text = g_string_new(from > start ? "..." : "");

	append_units(text, (const uint16_t *)source->units->data, from, to);
	g_string_append(text, to < end ? "..." : "");
	return g_strchomp(g_string_free(text, FALSE));
}
