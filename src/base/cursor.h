/*
 * The one way to read foreign bytes. A read past the end gives zero, or NULL, and sets `overrun`
 * for good, so a parser reads a whole structure and then checks once. Nothing needs alignment.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool swap; /* the writer had the other byte order */
	bool overrun;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	const uint8_t *start = data ? (const uint8_t *)data : (const uint8_t *)"";

	return (struct cursor){ .at = start, .end = start + (data ? size : 0) };
}

static inline size_t cursor_remaining(const struct cursor *cur)
{
	return (size_t)(cur->end - cur->at);
}

static inline void cursor_fail(struct cursor *cur)
{
	cur->at = cur->end;
	cur->overrun = true;
}

static inline const uint8_t *cursor_bytes(struct cursor *cur, uint64_t size)
{
	const uint8_t *start = cur->at;

	if (__builtin_expect(size > cursor_remaining(cur), 0)) {
		cursor_fail(cur);
		return NULL;
	}
	cur->at += size;
	return start;
}

/* Takes `count` items of `size` bytes. The product cannot overflow, whatever the count. */
static inline const uint8_t *cursor_array(struct cursor *cur, uint64_t count, size_t size)
{
	uint64_t total;

	return cursor_bytes(cur, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

/* Takes the next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_slice(struct cursor *cur, uint64_t size)
{
	struct cursor slice = cursor_over(cursor_bytes(cur, size), size);

	slice.swap = cur->swap;
	slice.overrun = cur->overrun;
	return slice;
}

static inline void cursor_copy(struct cursor *cur, void *to, size_t size)
{
	const uint8_t *from = cursor_bytes(cur, size);

	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

static inline uint8_t cursor_u8(struct cursor *cur)
{
	uint8_t value;

	cursor_copy(cur, &value, sizeof(value));
	return value;
}

static inline uint16_t cursor_u16(struct cursor *cur)
{
	uint16_t value;

	cursor_copy(cur, &value, sizeof(value));
	return cur->swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *cur)
{
	uint32_t value;

	cursor_copy(cur, &value, sizeof(value));
	return cur->swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *cur)
{
	uint64_t value;

	cursor_copy(cur, &value, sizeof(value));
	return cur->swap ? __builtin_bswap64(value) : value;
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cur)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cur);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor_fail(cur);
	return 0;
}

/* A NUL-terminated string, in place. Gives "" where the NUL is missing. */
static inline const char *cursor_string(struct cursor *cur)
{
	const uint8_t *nul = memchr(cur->at, 0, cursor_remaining(cur));

	if (!nul) {
		cursor_fail(cur);
		return "";
	}
	return (const char *)cursor_bytes(cur, (size_t)(nul - cur->at) + 1);
}

/* Item `index` of an array of native u64 whose bounds were checked, at any alignment. */
static inline uint64_t load_u64(const void *array, size_t index)
{
	uint64_t value;

	memcpy(&value, (const uint8_t *)array + index * sizeof(value), sizeof(value));
	return value;
}
