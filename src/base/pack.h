/* Appends binary values, in this machine's byte order, for a cursor to read back. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline void pack_bytes(GByteArray *to, const void *bytes, size_t size)
{
	if (size)
		g_byte_array_append(to, bytes, (guint)size);
}

static inline void pack_u8(GByteArray *to, uint8_t value)
{
	pack_bytes(to, &value, sizeof(value));
}

static inline void pack_u16(GByteArray *to, uint16_t value)
{
	pack_bytes(to, &value, sizeof(value));
}

static inline void pack_u32(GByteArray *to, uint32_t value)
{
	pack_bytes(to, &value, sizeof(value));
}

static inline void pack_u64(GByteArray *to, uint64_t value)
{
	pack_bytes(to, &value, sizeof(value));
}

static inline void pack_varint(GByteArray *to, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (uint8_t)(value | 0x80);
	bytes[size++] = (uint8_t)value;
	pack_bytes(to, bytes, size);
}

/* With its NUL. */
static inline void pack_string(GByteArray *to, const char *text)
{
	pack_bytes(to, text, strlen(text) + 1);
}

static inline void pack_zeros(GByteArray *to, size_t count)
{
	guint start = to->len;

	if (!count)
		return;
	g_byte_array_set_size(to, start + (guint)count);
	memset(to->data + start, 0, count);
}
