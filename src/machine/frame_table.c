#include "machine/frame_table.h"

#include "base/pack.h"

void frame_table_deinit(struct frame_table *table)
{
	g_clear_pointer(&table->frames, g_array_unref);
	intmap_deinit(&table->numbers);
}

static uint32_t add(struct frame_table *table, struct stack_frame frame)
{
	if (!table->frames)
		table->frames = g_array_new(FALSE, FALSE, sizeof(frame));
	return g_array_append_val(table->frames, frame)->len - 1;
}

static void pack_frame(GByteArray *note, uint32_t number, struct stack_frame frame)
{
	pack_varint(note, number);
	pack_u8(note, frame.kind);
	pack_varint(note, frame.identity);
	pack_varint(note, (uint32_t)(frame.position + 1));
}

/* Where two frames share a hash, the second takes the next key. */
uint64_t frame_table_encode(struct frame_table *table, struct stack_frame frame, GByteArray *note)
{
	if (frame.kind == FRAME_MACHINE_CODE)
		return frame.identity;
	for (uint64_t key = hash_u64(frame.identity) + pair_key(frame.position, frame.kind);;
	     key++) {
		struct intmap_slot *slot = intmap_claim(&table->numbers, key);

		if (!slot->value) {
			slot->value = add(table, frame) + UINT64_C(1);
			pack_frame(note, (uint32_t)slot->value - 1, frame);
		}

		uint64_t entry = pair_key(FRAME_NUMBER_TAG, (uint32_t)slot->value - 1);
		struct stack_frame known = frame_table_decode(table, entry);

		if (known.identity == frame.identity && known.position == frame.position &&
		    known.kind == frame.kind)
			return entry;
	}
}

void frame_table_pack(const struct frame_table *table, GByteArray *note)
{
	for (guint i = 0; table->frames && i < table->frames->len; i++)
		pack_frame(note, i, g_array_index(table->frames, struct stack_frame, i));
}

void frame_table_take(struct frame_table *table, struct cursor *payload)
{
	while (cursor_remaining(payload)) {
		uint64_t number = cursor_varint(payload);
		struct stack_frame frame = { .kind = cursor_u8(payload) };

		frame.identity = cursor_varint(payload);
		frame.position = (uint32_t)cursor_varint(payload) - 1;
		/* A kind of a later release stays a number, which nothing names. */
		if (frame.kind >= FRAME_KIND_COUNT)
			frame = machine_code_frame(pair_key(FRAME_NUMBER_TAG, (uint32_t)number));
		if (payload->overrun || number != (table->frames ? table->frames->len : 0))
			cursor_fail(payload);
		else
			add(table, frame);
	}
}
