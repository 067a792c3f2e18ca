#include "runtime/v8/positions.h"

#include "base/cursor.h"
#include "base/search.h"

enum {
	MOST_ENTRIES = 1 << 18
};

/* Bit 0 is set for a place in V8's own source. Both fields after it count from -1. */
struct position position_decode(uint64_t bits)
{
	return (struct position){ bits & 1 ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
				  (int32_t)(bits >> 31 & 0xffff) - 1 };
}

/*
 * A table holds the differences from one entry to the next. The lowest bit of an offset's step, or
 * its lowest two, say what kind of place it is.
 */
static GArray *read_table(struct v8_heap *heap, uint64_t array)
{
	g_autoptr(GByteArray) bytes = heap_bytes(heap, array);
	struct cursor table = cursor_over(bytes ? bytes->data : NULL, bytes ? bytes->len : 0);
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct position_entry));
	int64_t offset = -1; /* which stands for the entry to the function */

	for (uint64_t bits = 0; entries->len < MOST_ENTRIES;) {
		uint64_t step = cursor_varint(&table), change = cursor_varint(&table);

		offset += (uint32_t)(step >> (heap->layout.release->has_unsigned_steps ? 2 : 1));
		bits += change >> 1 ^ -(change & 1);
		if (table.overrun || offset > INT32_MAX)
			break;

		struct position_entry entry = { (uint32_t)MAX(offset, 0), position_decode(bits) };

		g_array_append_val(entries, entry);
	}
	return entries;
}

GArray *positions_of_code(struct v8_heap *heap, uint64_t code)
{
	return read_table(heap, heap_field(heap, code, heap->layout.release->code_positions));
}

GArray *positions_of_bytecode(struct v8_heap *heap, uint64_t bytecode)
{
	uint64_t array = heap_field(heap, bytecode, heap->layout.release->bytecode_positions);

	return read_table(heap, heap_expect(heap, array, heap->layout.types.bytes));
}

struct position positions_find(const GArray *entries, uint32_t offset)
{
	const struct position_entry *all = (const struct position_entry *)entries->data;
	size_t after = search_first(i, 0, entries->len, all[i].offset > offset);

	return after ? all[after - 1].position : (struct position){ -1, -1 };
}
