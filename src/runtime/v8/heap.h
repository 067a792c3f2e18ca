/*
 * Reads V8's objects while its collector may be moving them. An object is given by its tagged
 * pointer, and 0 stands for none. Whatever is read may be garbage, so types are always checked.
 */
#pragma once

#include "base/intmap.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/layout.h"

enum {
	NO_TYPE = UINT16_MAX
};

struct v8_heap {
	struct remote_reader *reader;
	struct v8_layout layout;
	const struct v8_builtins *builtins; /* or NULL */
	struct intmap types; /* by Map, plus 1; only those of the kinds that never move or die */
};

static inline bool is_object(uint64_t word)
{
	return (word & 3) == 1;
}

/* The type of the objects that have this Map, or NO_TYPE where it is none. */
uint32_t heap_type_by_map(struct v8_heap *heap, uint64_t map);

/* Follows a weak reference, and an object that has been moved, and changes `*object` to match. */
uint32_t heap_type(struct v8_heap *heap, uint64_t *object);

/* The same, but gives the object if it has this type, and otherwise 0. */
uint64_t heap_expect(struct v8_heap *heap, uint64_t object, uint32_t type);

uint64_t heap_field(struct v8_heap *heap, uint64_t object, size_t offset);
uint32_t heap_u32(struct v8_heap *heap, uint64_t object, size_t offset);

/* A small integer is kept in the upper half of its word. */
static inline int32_t heap_smi(struct v8_heap *heap, uint64_t object, size_t offset)
{
	return (int32_t)heap_u32(heap, object, offset + sizeof(uint32_t));
}

/* An element of any kind of fixed array, or 0. */
uint64_t heap_element(struct v8_heap *heap, uint64_t array, size_t index);

/* The contents of any kind of array of bytes, or NULL. */
GByteArray *heap_bytes(struct v8_heap *heap, uint64_t array);

static inline bool is_string_type(uint32_t type)
{
	return type < 0x80;
}

/* An array of a string's UTF-16 code units. NULL for anything else, or for more than `most`. */
GArray *heap_characters(struct v8_heap *heap, uint64_t string, size_t most);

/* A string in UTF-8, or NULL. A control character becomes a space. */
char *heap_text(struct v8_heap *heap, uint64_t string);
