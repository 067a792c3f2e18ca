#include "runtime/v8/heap.h"

enum {
	WEAK_BIT = 2,
	STRING_LENGTH = 12,
	STRING_CONTENTS = 16, /* the characters, or the first string that it is made of */
	STRING_SECOND = 24,   /* the other one, or an offset, or characters outside the heap */

	SHAPE_MASK = 7,
	SHAPE_SEQUENTIAL = 0,
	SHAPE_JOINED = 1,
	SHAPE_EXTERNAL = 2,
	SHAPE_SLICED = 3,
	SHAPE_THIN = 5,
	ONE_BYTE_BIT = 8,
	UNCACHED_BIT = 16,

	DEEPEST_STRING = 200,
	MOST_PIECES = 4096,
	LONGEST_TEXT = 4096,
	LARGEST_BYTE_ARRAY = 4 << 20,
	MOST_CACHED_TYPES = 1 << 14,
};

uint64_t heap_field(struct v8_heap *heap, uint64_t object, size_t offset)
{
	return is_object(object) ? remote_word(heap->reader, object - 1 + offset) : 0;
}

uint32_t heap_u32(struct v8_heap *heap, uint64_t object, size_t offset)
{
	uint32_t value;

	return is_object(object) &&
			       remote_read(heap->reader, object - 1 + offset, &value, sizeof(value))
		       ? value
		       : 0;
}

/*
 * The Map of a Map is its own Map too. Those of JavaScript's objects come and go, so are not kept.
 */
uint32_t heap_type_by_map(struct v8_heap *heap, uint64_t map)
{
	uint64_t known = intmap_get(&heap->types, map);

	if (known)
		return (uint32_t)known - 1;

	uint64_t meta_map = heap_field(heap, map, 0);

	if (!is_object(meta_map) || heap_field(heap, meta_map, 0) != meta_map ||
	    (uint16_t)heap_u32(heap, meta_map, MAP_INSTANCE_TYPE) != heap->layout.types.map)
		return NO_TYPE;

	uint32_t type = (uint16_t)heap_u32(heap, map, MAP_INSTANCE_TYPE);

	if (remote_is_cut_off(heap->reader))
		return NO_TYPE;
	if (type <= heap->layout.types.weak_list && heap->types.count < MOST_CACHED_TYPES)
		intmap_claim(&heap->types, map)->value = type + 1;
	return type;
}

/* The collector leaves a moved object's new address, without a tag, in place of its Map. */
uint32_t heap_type(struct v8_heap *heap, uint64_t *object)
{
	if (*object & 1)
		*object &= ~(uint64_t)WEAK_BIT;

	uint64_t map = heap_field(heap, *object, 0);

	if (map && map % sizeof(uint64_t) == 0) {
		*object = map + 1;
		map = heap_field(heap, *object, 0);
	}
	return is_object(map) ? heap_type_by_map(heap, map) : NO_TYPE;
}

uint64_t heap_expect(struct v8_heap *heap, uint64_t object, uint32_t type)
{
	return heap_type(heap, &object) == type ? object : 0;
}

uint64_t heap_element(struct v8_heap *heap, uint64_t array, size_t index)
{
	return index < (uint32_t)heap_smi(heap, array, ARRAY_LENGTH)
		       ? heap_field(heap, array, ARRAY_ELEMENTS + index * sizeof(uint64_t))
		       : 0;
}

GByteArray *heap_bytes(struct v8_heap *heap, uint64_t array)
{
	uint32_t length = heap_type(heap, &array) == NO_TYPE
				  ? 0
				  : (uint32_t)heap_smi(heap, array, ARRAY_LENGTH);

	if (!length || length > LARGEST_BYTE_ARRAY)
		return NULL;

	g_autoptr(GByteArray) bytes = g_byte_array_set_size(g_byte_array_new(), length);

	return remote_read(heap->reader, array - 1 + ARRAY_ELEMENTS, bytes->data, length)
		       ? g_steal_pointer(&bytes)
		       : NULL;
}

/* Bytes are read into the upper half of the room, and widened from the front. */
static bool read_flat(struct v8_heap *heap, uint64_t address, bool one_byte, size_t start,
		      size_t length, uint16_t *to)
{
	uint8_t *narrow = (uint8_t *)to + length;

	if (!one_byte)
		return remote_read(heap->reader, address + 2 * start, to, 2 * length);
	if (!remote_read(heap->reader, address + start, narrow, length))
		return false;
	for (size_t i = 0; i < length; i++)
		to[i] = narrow[i];
	return true;
}

/* A part of a string that is still to be read. */
struct piece {
	uint64_t string;
	size_t start;
	size_t length;
	uint16_t *to;
};

/* Reads a flat piece, or adds the pieces that it is made of to `todo`, which has room for two. */
static bool take_piece(struct v8_heap *heap, struct piece piece, struct piece *todo, size_t *count)
{
	uint32_t type = heap_type(heap, &piece.string);
	uint64_t first = heap_field(heap, piece.string, STRING_CONTENTS);

	if (!is_string_type(type) ||
	    piece.start + piece.length > heap_u32(heap, piece.string, STRING_LENGTH))
		return false;
	switch (type & SHAPE_MASK) {
	case SHAPE_SEQUENTIAL:
		return read_flat(heap, piece.string - 1 + STRING_CONTENTS, type & ONE_BYTE_BIT,
				 piece.start, piece.length, piece.to);
	case SHAPE_EXTERNAL:
		return !(type & UNCACHED_BIT) &&
		       read_flat(heap, heap_field(heap, piece.string, STRING_SECOND),
				 type & ONE_BYTE_BIT, piece.start, piece.length, piece.to);
	case SHAPE_SLICED:
		piece.start += (uint32_t)heap_smi(heap, piece.string, STRING_SECOND);
		G_GNUC_FALLTHROUGH;
	case SHAPE_THIN:
		todo[(*count)++] = (struct piece){ first, piece.start, piece.length, piece.to };
		return true;
	case SHAPE_JOINED: {
		size_t split = heap_u32(heap, first, STRING_LENGTH);
		size_t left = MIN(split - MIN(split, piece.start), piece.length);

		todo[(*count)++] = (struct piece){ first, piece.start, left, piece.to };
		todo[(*count)++] = (struct piece){ heap_field(heap, piece.string, STRING_SECOND),
						   piece.start + left - split, piece.length - left,
						   piece.to + left };
		return true;
	}
	default:
		return false;
	}
}

GArray *heap_characters(struct v8_heap *heap, uint64_t string, size_t most)
{
	if (!is_string_type(heap_type(heap, &string)))
		return NULL;

	uint32_t length = heap_u32(heap, string, STRING_LENGTH);

	if (length > most)
		return NULL;

	g_autoptr(GArray) units =
		g_array_set_size(g_array_new(TRUE, FALSE, sizeof(uint16_t)), length);
	struct piece todo[DEEPEST_STRING] = { { string, 0, length, (uint16_t *)units->data } };

	for (size_t count = 1, taken = 0; count; taken++) {
		struct piece piece = todo[--count];

		if (taken == MOST_PIECES || count + 2 > DEEPEST_STRING ||
		    (piece.length && !take_piece(heap, piece, todo, &count)))
			return NULL;
	}
	return g_steal_pointer(&units);
}

char *heap_text(struct v8_heap *heap, uint64_t string)
{
	g_autoptr(GArray) units = heap_characters(heap, string, LONGEST_TEXT);

	if (!units)
		return NULL;
	for (guint i = 0; i < units->len; i++)
		g_array_index(units, uint16_t, i) = MAX(g_array_index(units, uint16_t, i), ' ');
	return g_utf16_to_utf8((const gunichar2 *)units->data, units->len, NULL, NULL, NULL);
}
