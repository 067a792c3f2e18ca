/*
 * Buffered output, made for millions of short pieces. After a failed write it drops the rest, and
 * out_flush() reports the failure. Whatever a profiled program could have chosen goes through
 * out_text() or out_column(), never out_string() or out_printf().
 */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <string.h>

struct out {
	int fd; /* -1: the text stays in `data`, which grows */
	int failure;
	bool colour;
	char *data;
	size_t used;
	size_t capacity;
};

/* Colour is on where `fd` is a terminal and NO_COLOR is not set. */
void out_init(struct out *out, int fd);
void out_deinit(struct out *out);

#define scoped_out __attribute__((cleanup(out_deinit))) struct out

bool out_flush(struct out *out, GError **error);

void out_make_room(struct out *out, size_t size);

static inline void out_bytes(struct out *out, const void *bytes, size_t size)
{
	if (size > out->capacity - out->used)
		out_make_room(out, size);
	memcpy(out->data + out->used, bytes, size);
	out->used += size;
}

static inline void out_char(struct out *out, char character)
{
	out_bytes(out, &character, 1);
}

static inline void out_string(struct out *out, const char *text)
{
	out_bytes(out, text, strlen(text));
}

void out_repeat(struct out *out, char character, size_t count);
void out_printf(struct out *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Right-aligned in `width` columns. */
void out_decimal(struct out *out, uint64_t value, unsigned width, char padding);
void out_hex(struct out *out, uint64_t value, unsigned width, char padding);

/* Two digits a byte, with nothing between. */
void out_hex_bytes(struct out *out, const uint8_t *bytes, size_t size);

/* Foreign text, escaped as by text_escape(). */
void out_text(struct out *out, const char *text);

/* The same, padded to `width` columns: to the left, or to the right where `width` is negative. */
void out_column(struct out *out, const char *text, int width);

enum colour {
	COLOUR_NONE = 0,
	COLOUR_BOLD = 1,
	COLOUR_DIM = 2,
	COLOUR_RED = 31,
	COLOUR_GREEN = 32,
	COLOUR_BLUE = 34,
};

/* Does nothing where colour is off. */
void out_colour(struct out *out, enum colour colour);

/* Red from 5%, green from 0.5%, as perf users know it. */
static inline enum colour colour_of_percent(double percent)
{
	return percent >= 5 ? COLOUR_RED : percent >= 0.5 ? COLOUR_GREEN : COLOUR_NONE;
}
