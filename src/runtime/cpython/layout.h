/* Where a CPython keeps its threads, frames and code. This file is compiled for eBPF too. */
#pragma once

#include "runtime/walk.h"

/* Offsets within the interpreter's structures. Those of members that a release lacks are 0. */
struct python_offsets {
	uint16_t runtime_interpreters;
	uint16_t interpreter_next;
	uint16_t interpreter_threads;
	uint16_t thread_next;
	uint16_t thread_id;	/* the kernel's from 3.11 on; before that, a pthread_t */
	uint16_t thread_frame;	/* 3.11 and 3.12 have it in the cframe */
	uint16_t thread_cframe; /* 3.10 to 3.12 keep one on the native stack in each call of the
				   loop */
	uint16_t cframe_frame;
	uint16_t cframe_previous;
	uint16_t frame_size;
	uint16_t frame_previous;
	uint16_t frame_code;
	uint16_t frame_instruction; /* an index until 3.10, and then a pointer */
	uint16_t frame_entry;	    /* a flag in 3.11, and then the frame's owner */
	uint16_t frame_copy;	    /* which copy of the bytecode it runs, without the GIL */
	uint16_t object_type;
	uint16_t object_size;
	uint16_t code_name;
	uint16_t code_file;
	uint16_t code_lines;
	uint16_t code_first_line;
	uint16_t code_locals;
	uint16_t code_bytecode; /* a pointer to an object until 3.10, and then the bytes */
	uint16_t code_copies;
	uint16_t code_size; /* up to the end of what is read of it */
	uint16_t bytes_data;
	uint16_t text_length;
	uint16_t text_state;
	uint16_t ascii_data;
};

/* What the interpreter's own table does not tell. */
struct python_constants {
	uint8_t minor;
	uint8_t is_free_threaded;
	uint8_t entry_owner; /* an owner from this one on marks the frame that a call of the loop
				adds */
	uint8_t text_kind_shift;
	uint8_t wide_text_extra; /* how much further the data lies in a string that is not ASCII */
	uint8_t return_value;	 /* these two are opcodes; the second may be 0 */
	uint8_t return_constant;
};

struct python_layout {
	uint64_t interpreters; /* the address of the pointer to the first */
	uint64_t code_type;
	struct python_offsets at;
	uint16_t pthread_tid; /* the offset of the kernel's id from a pthread_t */
	struct python_constants is;
};

_Static_assert(sizeof(struct python_layout) <= sizeof(uint64_t[WALK_LAYOUT_WORDS]), "");

struct python_release {
	struct python_constants is;
	/* From 3.13 on, each offset is in the interpreter's own table, and these say where. */
	struct python_offsets at;
};

/* Each offset in a frame or a code object must be below this. */
#define LARGEST_HEADER 256

/* The bits of a string's state, after `text_kind_shift`. */
enum {
	TEXT_WIDTH = 7,
	TEXT_IS_COMPACT = 8, /* its characters follow its header, as those of every name do */
	TEXT_IS_ASCII = 16,
};
