#include "runtime/v8/wasm/stream.h"

#include "base/cursor.h"

enum {
	MODULE_HEADER_SIZE = 8,
	MOST_SECTIONS = 4096,
	LONGEST_PEEK = 10,
};

struct wasm_stream wasm_sections(struct remote_reader *reader, const struct wasm_module *module)
{
	return (struct wasm_stream){ reader, module->bytes + MODULE_HEADER_SIZE,
				     module->bytes + MAX(module->size, MODULE_HEADER_SIZE) };
}

static struct cursor peek(struct wasm_stream *stream, uint8_t *buffer, size_t size)
{
	size = MIN(size, stream->end - stream->position);
	stream->is_unreadable |= !remote_read(stream->reader, stream->position, buffer, size);
	return cursor_over(buffer, stream->is_unreadable ? 0 : size);
}

uint64_t wasm_take_number(struct wasm_stream *stream)
{
	uint8_t buffer[LONGEST_PEEK];
	struct cursor cur = peek(stream, buffer, sizeof(buffer));
	uint64_t number = cursor_varint(&cur);

	stream->position = cur.overrun ? stream->end : stream->position + (size_t)(cur.at - buffer);
	return cur.overrun ? 0 : number;
}

bool wasm_take_sized(struct wasm_stream *stream, struct wasm_stream *contents)
{
	if (!wasm_has_more(stream))
		return false;

	uint64_t size = wasm_take_number(stream);

	if (stream->is_unreadable || size > stream->end - stream->position) {
		stream->position = stream->end;
		return false;
	}
	*contents =
		(struct wasm_stream){ stream->reader, stream->position, stream->position + size };
	stream->position += size;
	return true;
}

static bool take_title(struct wasm_stream *section, const char *wanted)
{
	uint8_t buffer[LONGEST_PEEK];
	size_t length = strlen(wanted);
	struct wasm_stream title;

	if (!wasm_take_sized(section, &title) || title.end - title.position != length)
		return false;

	struct cursor cur = peek(&title, buffer, sizeof(buffer));

	section->is_unreadable |= title.is_unreadable;
	return cursor_remaining(&cur) == length && memcmp(buffer, wanted, length) == 0;
}

bool wasm_enter(struct wasm_stream *stream, uint64_t wanted, const char *title)
{
	for (int i = 0; i < MOST_SECTIONS; i++) {
		uint64_t number = wasm_take_number(stream);
		struct wasm_stream contents;

		if (!wasm_take_sized(stream, &contents))
			break;
		if (number == wanted && (!title || take_title(&contents, title))) {
			*stream = contents;
			return true;
		}
		stream->is_unreadable |= contents.is_unreadable;
	}
	return false;
}
