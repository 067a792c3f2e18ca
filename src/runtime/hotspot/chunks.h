/*
 * A virtual thread that yields has its frames copied into chunks in the Java heap. When it resumes,
 * only the innermost come back, and the others follow as those return. This reads the ones that are
 * still in the heap, on x86-64.
 */
#pragma once

#include "runtime/hotspot/objects.h"
#include "runtime/hotspot/survey.h"

/* Where the JVM's classes keep what we need. */
struct chunk_layout {
	struct hotspot_objects objects;
	uint32_t thread_continuation;
	uint32_t continuation_tail, continuation_parent;
	uint32_t chunk_parent, chunk_sp, chunk_bottom, chunk_words;
	uint64_t enter_method; /* Continuation.enterSpecial, through which a carrier runs the thread
				*/
};

/* Fails where this JVM has other classes than we know. */
bool chunk_layout_init(struct chunk_layout *layout, const struct hotspot_vm *vm,
		       const struct hotspot_flag flags[FLAG_COUNT]);

/* It changes whenever frames are frozen or thawed. It has no padding, so memcmp() compares two. */
struct chunk_top {
	uint64_t chunk;
	uint64_t sp;
	uint64_t words[32]; /* from the innermost frame on */
};

/* For the virtual thread that a JavaThread carries. Fails where there is none. */
bool chunk_top_read(const struct chunk_layout *layout, uint64_t carrier, struct chunk_top *top);

/* An array of struct frozen_frame; or NULL unless they lead to the start of the virtual thread. */
GArray *chunk_frames_read(const struct chunk_layout *layout, const struct chunk_top *top,
			  const GPtrArray *surveys);
