#include "runtime/cpython/functions.h"

#include "runtime/cpython/frames.h"
#include "runtime/cpython/lines.h"

enum {
	LONGEST_TEXT = 2048, /* in characters; the rest is left out */
	LARGEST_LINE_TABLE = 1 << 20,
};

/* A byte of a file's name that is not UTF-8 stands in a string as this plus the byte. */
#define ESCAPED_BYTE 0xdc00

static void append_character(GString *text, gunichar character)
{
	if (character >= ESCAPED_BYTE + 0x80 && character <= ESCAPED_BYTE + 0xff)
		g_string_append_c(text, (char)(character - ESCAPED_BYTE));
	else
		g_string_append_unichar(text, character && g_unichar_validate(character) ? character
											 : 0xfffd);
}

/* As UTF-8, or NULL. */
static char *read_text(const struct python_layout *layout, struct remote_reader *reader,
		       uint64_t text)
{
	size_t length = MIN(remote_word(reader, text + layout->at.text_length), LONGEST_TEXT);
	uint32_t state = 0;
	uint8_t bytes[LONGEST_TEXT * sizeof(gunichar)];

	remote_read(reader, text + layout->at.text_state, &state, sizeof(state));
	state >>= layout->is.text_kind_shift;

	size_t width = state & TEXT_WIDTH;
	uint64_t data = text + layout->at.ascii_data +
			(state & TEXT_IS_ASCII ? 0 : layout->is.wide_text_extra);

	if (!(state & TEXT_IS_COMPACT) || !width || width > sizeof(gunichar) ||
	    (length && !remote_read(reader, data, bytes, length * width)))
		return NULL;

	GString *result = g_string_sized_new(length);

	for (size_t i = 0; i < length; i++) {
		gunichar character = 0;

		memcpy(&character, bytes + i * width, width);
		append_character(result, character);
	}
	return g_string_free(result, FALSE);
}

static GArray *read_lines(const struct python_walk *walk, struct remote_reader *reader,
			  const char *file)
{
	const struct python_offsets *at = &walk->layout.at;
	uint64_t table = word_in(walk->code_bytes, at->code_lines);
	size_t size = MIN(remote_word(reader, table + at->object_size), LARGEST_LINE_TABLE);
	g_autofree uint8_t *bytes = g_malloc(size + 1);
	size_t count = remote_read_some(reader, table + at->bytes_data, bytes, size);

	/* The table of 3.9 does not say where it ends, so a part of it is of no use. */
	if (count < size && walk->layout.is.minor == 9)
		return g_array_new(FALSE, FALSE, sizeof(struct code_line));
	return python_lines_parse(cursor_over(bytes, count), walk->layout.is.minor,
				  (uint32_t)int_in(walk->code_bytes, at->code_first_line), file);
}

static bool is_there(struct python_walk *walk, struct remote_reader *reader,
		     const struct walked_frame *frame)
{
	walk->code = walk->file = 0;
	return python_identify(walk, reader, frame->function) &&
	       (walk->identity == frame->identity || walk->weak_identity == frame->identity);
}

bool python_name_function(const struct interpreter *interpreter, struct remote_reader *reader,
			  const struct walked_frame *frame, const struct sighting_sink *sink)
{
	struct python_walk walk = { 0 };
	const struct python_offsets *at = &walk.layout.at;

	python_walk_init(&walk, interpreter->layout, 0);
	if (!is_there(&walk, reader, frame))
		return false;

	g_autofree char *name =
		read_text(&walk.layout, reader, word_in(walk.code_bytes, at->code_name));
	g_autofree char *file =
		read_text(&walk.layout, reader, word_in(walk.code_bytes, at->code_file));

	if (!name || !file)
		return false;

	g_autoptr(GArray) lines = read_lines(&walk, reader, file);
	g_autofree char *symbol = g_strconcat(PYTHON_PREFIX, name, ":", file, NULL);
	struct code_details details = { .lines = (const void *)lines->data,
					.line_count = lines->len };

	if (remote_is_cut_off(reader))
		return false;
	sink->appeared(sink->context, &(struct sighting){ .address = frame->identity,
							  .size = 1,
							  .origin = ORIGIN_CPYTHON,
							  .tier = TIER_INTERPRETED,
							  .symbol = symbol,
							  .details = &details,
							  .kind = FRAME_INTERPRETED });
	return true;
}
