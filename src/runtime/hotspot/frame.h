/*
 * What goes into code_details.unwind: a struct hotspot_frame for a body, and a struct
 * hotspot_bytecode for an interpreted method. They are in the recorder's byte order and at any
 * alignment. Recordings store them, so they grow at the end, and what a recording lacks is zero.
 */
#pragma once

#include <stdint.h>

enum hotspot_frame_kind {
	/* A stub, or a run of them, whose entry we do not know. */
	HOTSPOT_FRAME_STUB,
	HOTSPOT_FRAME_COMPILED,
	/* Keeps a frame pointer. The frame's Method* is the third word below where that points. */
	HOTSPOT_FRAME_INTERPRETER,
	/* A stub that begins with the return address on top of the stack. */
	HOTSPOT_FRAME_CALLED,
	/* A stub that never moves the stack pointer. */
	HOTSPOT_FRAME_NONE,
	/*
	 * A stub that is jumped to. Its frame is known only while it calls, and then by its size.
	 */
	HOTSPOT_FRAME_JUMPED_TO,
	/* Like a called stub, but it goes on to replace its caller's frame with unfinished ones. */
	HOTSPOT_FRAME_DEOPTIMIZER,
	/* The way from compiled code into the interpreter. It has several entries. */
	HOTSPOT_FRAME_C2I,
	/* The stubs that bring a virtual thread's frames back from the heap. */
	HOTSPOT_FRAME_THAW,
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

	/*
	 * A compiled method ends with its handler for exceptions, and then those for deoptimising.
	 */
	uint32_t handlers_offset;
	uint32_t deopt_offset;
	/* Where a frame that will return to the latter keeps its true address, from its bottom. */
	uint32_t original_pc;

	/* Only the interpreter has these. */
	uint32_t jdk_version;
	uint32_t
		codelets_start; /* where in the same bytes its array of struct hotspot_codelet is */
};

/* The interpreter's code for one bytecode, or for some other step. They come by rising offset. */
struct hotspot_codelet {
	uint32_t offset;
	uint32_t enters_method; /* 1 where it starts without a frame, and otherwise 0 */
};

struct hotspot_bytecode {
	uint64_t address;
	uint64_t size;
};
