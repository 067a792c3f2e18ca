/*
 * What goes into code_details.unwind: a struct hotspot_frame for a body, and a struct
 * hotspot_bytecode for an interpreted method. They are in the recorder's byte order and at any
 * alignment. Recordings store them, so they grow at the end.
 */
#pragma once

#include <stdint.h>

enum hotspot_frame_kind {
	HOTSPOT_FRAME_STUB,
	HOTSPOT_FRAME_COMPILED,
	/* Keeps a frame pointer. The frame's Method* is the third word below where that points. */
	HOTSPOT_FRAME_INTERPRETER,
};

/* All offsets count from the body's address. */
struct hotspot_frame {
	uint32_t kind; /* enum hotspot_frame_kind */
	/*
	 * Bytes from the stack pointer to the caller's, so the return address is the last word of
	 * the frame, and the saved frame pointer the one before. 0 where the code has no fixed
	 * frame: such a stub keeps a frame pointer or leaves the stack alone.
	 */
	uint32_t size;
	int32_t complete_offset; /* from here on the frame is built; -1: the JVM does not say */
	uint32_t entry_offset;	 /* where a compiled method's prologue starts */
};

struct hotspot_bytecode {
	uint64_t address;
	uint64_t size;
};
