/*
 * A call chain in perf's format holds only addresses, and perf drops one with a marker that it does
 * not know. So any other frame stands in a chain as a number, which a note defines.
 */
#pragma once

#include "base/cursor.h"
#include "base/intmap.h"
#include "code/frame.h"

#include <glib.h>

/* The upper half of such an entry. No processor has code there. */
#define FRAME_NUMBER_TAG UINT32_C(0x4a4c4652)

/* A zeroed struct is an empty table. */
struct frame_table {
	GArray *frames; /* of struct stack_frame, by number; or NULL */
	struct intmap numbers;
};

void frame_table_deinit(struct frame_table *table);

/*
 * The entry for a frame. A frame that gets a new number is also appended to `note`, a NOTE_FRAMES.
 */
uint64_t frame_table_encode(struct frame_table *table, struct stack_frame frame, GByteArray *note);

/* Appends every frame to a NOTE_FRAMES. */
void frame_table_pack(const struct frame_table *table, GByteArray *note);

/* Takes the payload of a NOTE_FRAMES. */
void frame_table_take(struct frame_table *table, struct cursor *payload);

/* Any entry that is not a known number is an address. */
static inline struct stack_frame frame_table_decode(const struct frame_table *table, uint64_t entry)
{
	if (G_LIKELY(entry >> 32 != FRAME_NUMBER_TAG) || !table->frames ||
	    (uint32_t)entry >= table->frames->len)
		return machine_code_frame(entry);
	return g_array_index(table->frames, struct stack_frame, (uint32_t)entry);
}
