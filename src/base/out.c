#include "base/out.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char hex_digits[] = "0123456789abcdef";

void out_init(struct out *out, int fd)
{
	const char *no_colour = getenv("NO_COLOR");

	*out = (struct out){ .fd = fd, .capacity = fd < 0 ? 256 : 1 << 16 };
	out->data = g_malloc(out->capacity);
	out->colour = fd >= 0 && isatty(fd) && !(no_colour && *no_colour);
}

void out_deinit(struct out *out)
{
	g_clear_pointer(&out->data, g_free);
}

static void drain(struct out *out)
{
	if (out->fd < 0)
		return;
	if (!out->failure && !write_all(out->fd, out->data, out->used))
		out->failure = errno;
	out->used = 0;
}

bool out_flush(struct out *out, GError **error)
{
	drain(out);
	errno = out->failure;
	return !out->failure || fail_errno(error, "cannot write the output");
}

void out_make_room(struct out *out, size_t size)
{
	if (size <= out->capacity - out->used)
		return;
	drain(out);
	if (size > out->capacity - out->used) {
		out->capacity = MAX(out->capacity * 2, out->used + size);
		out->data = g_realloc(out->data, out->capacity);
	}
}

void out_repeat(struct out *out, char character, size_t count)
{
	out_make_room(out, count);
	memset(out->data + out->used, character, count);
	out->used += count;
}

void out_printf(struct out *out, const char *format, ...)
{
	for (;;) {
		size_t room = out->capacity - out->used;
		va_list args;

		va_start(args, format);
		int length = vsnprintf(out->data + out->used, room, format, args);
		va_end(args);

		if (length < 0)
			return;
		if ((size_t)length < room) {
			out->used += (size_t)length;
			return;
		}
		out_make_room(out, (size_t)length + 1);
	}
}

/* Pads, and gives the end of the place where `digits` digits go. */
static char *reserve_number(struct out *out, unsigned digits, unsigned width, char padding)
{
	width = MAX(width, digits);
	out_repeat(out, padding, width);
	return out->data + out->used;
}

void out_decimal(struct out *out, uint64_t value, unsigned width, char padding)
{
	unsigned digits = 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		digits++;
	for (char *at = reserve_number(out, digits, width, padding); digits--; value /= 10)
		*--at = (char)('0' + value % 10);
}

void out_hex(struct out *out, uint64_t value, unsigned width, char padding)
{
	unsigned digits = (67 - (unsigned)__builtin_clzll(value | 1)) / 4;

	for (char *at = reserve_number(out, digits, width, padding); digits--; value >>= 4)
		*--at = hex_digits[value & 15];
}

void out_hex_bytes(struct out *out, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		out_hex(out, bytes[i], 2, '0');
}

void out_text(struct out *out, const char *text)
{
	size_t length = strlen(text);
	size_t safe = text_safe_length(text, length);

	out_bytes(out, text, safe);
	if (safe < length) {
		g_autofree char *rest = text_escape(text + safe);

		out_string(out, rest);
	}
}

void out_column(struct out *out, const char *text, int width)
{
	size_t used = text_width(text);
	size_t padding = MAX((size_t)abs(width), used) - used;

	if (width > 0)
		out_repeat(out, ' ', padding);
	out_text(out, text);
	if (width < 0)
		out_repeat(out, ' ', padding);
}

void out_colour(struct out *out, enum colour colour)
{
	if (out->colour)
		out_printf(out, "\033[%dm", (int)colour);
}
