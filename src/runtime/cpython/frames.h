/*
 * Finds a thread of CPython and follows its frames. The same code runs in the kernel and in the
 * recorder, so each function does one bounded step, and its caller has the loop.
 */
#pragma once

#include "runtime/cpython/layout.h"

enum {
	MOST_THREADS = 2048,
	/* From 3.12 on, each call of the loop takes a step of its own. */
	MOST_STEPS = MOST_WALKED + 100,
	CODE_UNIT = 2,
	DIGESTED_WORDS = 4,
	/* From 3.14 on, a reference in a frame has flags in these bits. */
	REFERENCE_TAGS = 3,
};

/* A frame as it was read. */
struct python_frame {
	uint64_t address;
	uint64_t code; /* 0 for a frame that runs none */
	uint64_t instruction;
	uint64_t anchor; /* for it, or without code for the frame before it */
	uint32_t copy;
};

struct python_walk {
	struct python_layout layout;
	uint32_t own_tid;
	uint64_t interpreter; /* the next to be searched */
	uint64_t thread;
	uint64_t frame; /* the next to be read */
	uint64_t cframe;
	uint64_t first_cframe; /* 0 once it has been left out */
	uint32_t steps;
	uint64_t landmark; /* an earlier frame, to which only a torn list comes back */
	bool anchors_are_wrong;

	/* The code object that was identified last. */
	uint64_t code;
	uint64_t identity;
	uint64_t weak_identity; /* from its header alone */
	uint64_t file;
	uint64_t file_digest;
	uint8_t code_bytes[LARGEST_HEADER + sizeof(uint64_t)];

	uint8_t frame_bytes[LARGEST_HEADER + sizeof(uint64_t)];
};

WALK_INLINE uint64_t word_in(const uint8_t *header, uint16_t offset)
{
	return *(const uint64_t *)(header + (offset & (LARGEST_HEADER - sizeof(uint64_t))));
}

WALK_INLINE int32_t int_in(const uint8_t *header, uint16_t offset)
{
	return *(const int32_t *)(header + (offset & (LARGEST_HEADER - sizeof(int32_t))));
}

WALK_INLINE void python_walk_init(struct python_walk *walk, const uint64_t *layout,
				  uint32_t own_tid)
{
	__builtin_memcpy(&walk->layout, layout, sizeof(walk->layout));
	walk->own_tid = own_tid;
	walk->code = walk->file = 0;
}

/*
 * Starts on the frames of `walk->thread`, if that state is the wanted thread's and has any. A
 * thread may have several states, but only those that it is using have frames.
 */
WALK_INLINE bool python_enter_thread(struct python_walk *walk, struct remote_reader *reader)
{
	const struct python_layout *layout = &walk->layout;
	uint64_t id = walk->thread + layout->at.thread_id;

	if (layout->pthread_tid)
		id = walk_word(reader, id) + layout->pthread_tid;
	if (!walk->thread || (uint32_t)walk_word(reader, id) != walk->own_tid)
		return false;
	walk->anchors_are_wrong = false;
	walk->steps = walk->landmark = 0;
	walk->cframe = walk->first_cframe =
		layout->at.thread_cframe
			? walk_word(reader, walk->thread + layout->at.thread_cframe)
			: 0;
	walk->frame =
		walk_word(reader, layout->at.thread_frame ? walk->thread + layout->at.thread_frame
							  : walk->cframe + layout->at.cframe_frame);
	return walk->frame;
}

/*
 * Starts on the state that the thread had last time, or else readies the search. A thread that has
 * entered another interpreter has frames in both, and the search finds those of the newer first.
 */
WALK_INLINE bool python_enter_again(struct python_walk *walk, struct remote_reader *reader,
				    uint64_t hint)
{
	walk->thread = walk->frame = 0;
	walk->interpreter = walk_word(reader, walk->layout.interpreters);
	if (walk_word(reader, walk->interpreter + walk->layout.at.interpreter_next))
		return false;
	walk->thread = hint;
	if (python_enter_thread(walk, reader))
		return true;
	walk->thread = 0;
	return false;
}

/* Tries the next state. False once the search is over; `walk->frame` then tells how it went. */
WALK_INLINE bool python_search(struct python_walk *walk, struct remote_reader *reader)
{
	const struct python_offsets *at = &walk->layout.at;

	if (walk->thread) {
		walk->thread = walk_word(reader, walk->thread + at->thread_next);
	} else if (walk->interpreter) {
		walk->thread = walk_word(reader, walk->interpreter + at->interpreter_threads);
		walk->interpreter = walk_word(reader, walk->interpreter + at->interpreter_next);
	} else {
		return false;
	}
	return !python_enter_thread(walk, reader);
}

/* Gives the cframe of the call of the loop that has been left. */
WALK_INLINE uint64_t leave_cframe(struct python_walk *walk, struct remote_reader *reader)
{
	uint64_t left = walk->cframe;

	walk->cframe = walk_word(reader, left + walk->layout.at.cframe_previous);
	return left;
}

/*
 * Until 3.10, each frame has a call of the loop to itself. A call links its frame and its cframe in
 * one after the other, so the two lists agree only if the frames end at the thread's own cframe.
 */
WALK_INLINE void anchor_single_frame(struct python_walk *walk, struct remote_reader *reader,
				     struct python_frame *frame)
{
	frame->anchor = ANCHOR_UNKNOWN;
	if (!walk->layout.at.thread_cframe)
		return;
	frame->anchor = leave_cframe(walk, reader) ?: ANCHOR_UNKNOWN;
	if (!walk->frame)
		walk->anchors_are_wrong =
			!walk->cframe ||
			walk_word(reader, walk->cframe + walk->layout.at.cframe_previous);
}

/* Reads the next frame. The list must end where a call of the loop began. */
WALK_INLINE enum walk_state python_step(struct python_walk *walk, struct remote_reader *reader,
					struct python_frame *frame)
{
	const struct python_layout *layout = &walk->layout;
	const uint8_t *bytes = walk->frame_bytes;

	*frame = (struct python_frame){ walk->frame };
	if (walk->frame == walk->landmark || !walk_read(reader, walk->frame, walk->frame_bytes,
							layout->at.frame_size % LARGEST_HEADER))
		return WALK_TORN;
	walk->steps++;
	if (!(walk->steps & (walk->steps - 1)))
		walk->landmark = walk->frame;

	uint8_t entry = bytes[layout->at.frame_entry % LARGEST_HEADER];

	walk->frame = word_in(bytes, layout->at.frame_previous);
	frame->code = word_in(bytes, layout->at.frame_code) & ~(uint64_t)REFERENCE_TAGS;
	frame->instruction = word_in(bytes, layout->at.frame_instruction);
	frame->copy = (uint32_t)int_in(bytes, layout->at.frame_copy);
	if (layout->is.minor <= 10) {
		frame->instruction = (uint64_t)int_in(bytes, layout->at.frame_instruction);
		anchor_single_frame(walk, reader, frame);
	} else if (layout->is.minor == 11 ? entry : entry >= layout->is.entry_owner) {
		frame->anchor =
			layout->at.thread_cframe ? leave_cframe(walk, reader) : frame->address;
		frame->code = layout->is.minor == 11 ? frame->code : 0;
		if (layout->at.thread_cframe &&
		    walk_word(reader, walk->cframe + layout->at.cframe_frame) != walk->frame)
			return WALK_TORN;
	}
	if (walk->frame)
		return WALK_GOES_ON;
	return frame->anchor ? WALK_WHOLE : WALK_TORN;
}

/*
 * A call of the loop in 3.11 and 3.12 may link its cframe in before it has filled that in. After a
 * torn walk, this starts another from the call before. False where there is nothing more to try.
 */
WALK_INLINE bool python_skip_innermost_call(struct python_walk *walk, struct remote_reader *reader)
{
	if (!walk->first_cframe || walk->layout.at.thread_frame)
		return false;
	walk->cframe = walk->first_cframe;
	walk->first_cframe = walk->steps = walk->landmark = 0;
	leave_cframe(walk, reader);
	walk->frame = walk_word(reader, walk->cframe + walk->layout.at.cframe_frame);
	return walk->frame;
}

/* A hash of the length and the end of a string or of bytes; 0 where they cannot be read. */
WALK_INLINE uint64_t digest(struct remote_reader *reader, uint64_t object, uint16_t length_offset,
			    uint16_t data_offset)
{
	uint64_t end[DIGESTED_WORDS] = { 0 }, length = 0;

	if (!walk_read(reader, object + length_offset, &length, sizeof(length)))
		return 0;

	uint64_t size = length < sizeof(end) ? length : sizeof(end);

	if (!walk_read(reader, object + data_offset + length - size, end, (uint32_t)size))
		return 0;
	for (size_t i = 0; i < DIGESTED_WORDS; i++)
		length = walk_hash(length, end[i]);
	return length | 1;
}

/*
 * Code that is made and freed in a loop gets the same addresses each time, for all its parts. From
 * 3.12 on it has a serial number, just before its list of locals. Before, only its contents differ.
 */
WALK_INLINE void find_identity(struct python_walk *walk, struct remote_reader *reader)
{
	const struct python_offsets *at = &walk->layout.at;
	const uint8_t *bytes = walk->code_bytes;
	uint64_t name = word_in(bytes, at->code_name), file = word_in(bytes, at->code_file);
	uint64_t lines = word_in(bytes, at->code_lines);
	uint64_t hash =
		walk_hash(walk_hash(walk_hash(walk_hash(0, walk->code), name), file), lines);

	hash = walk_hash(hash, (uint32_t)int_in(bytes, at->code_first_line));
	if (walk->layout.is.minor >= 12)
		hash = walk_hash(hash, word_in(bytes, at->code_locals - sizeof(uint64_t)));
	walk->identity = walk->weak_identity = hash >> 1 | 1;
	if (walk->layout.is.minor >= 12)
		return;
	if (file != walk->file)
		walk->file_digest = digest(reader, file, at->text_length, at->ascii_data);
	walk->file = file;
	name = digest(reader, name, at->text_length, at->ascii_data);
	lines = digest(reader, lines, at->object_size, at->bytes_data);
	if (name && lines && walk->file_digest)
		walk->identity =
			walk_hash(walk_hash(walk_hash(hash, name), lines), walk->file_digest) >> 1 |
			1;
}

/* Reads a code object into the walk. False where there is none at the address. */
WALK_INLINE bool python_identify(struct python_walk *walk, struct remote_reader *reader,
				 uint64_t code)
{
	const struct python_layout *layout = &walk->layout;

	if (code == walk->code)
		return true;
	walk->code = 0;
	if (!walk_read(reader, code, walk->code_bytes, layout->at.code_size % LARGEST_HEADER) ||
	    word_in(walk->code_bytes, layout->at.object_type) != layout->code_type)
		return false;
	walk->code = code;
	find_identity(walk, reader);
	return true;
}

/* The address of the bytecode that a frame runs. Its code must be the one that was identified. */
WALK_INLINE uint64_t python_bytecode(const struct python_walk *walk, struct remote_reader *reader,
				     const struct python_frame *frame)
{
	const struct python_offsets *at = &walk->layout.at;

	if (walk->layout.is.minor <= 10)
		return word_in(walk->code_bytes, at->code_bytecode) + at->bytes_data;
	if (!at->code_copies || !frame->copy)
		return frame->code + at->code_bytecode;
	/* The copies follow their count. */
	return walk_word(reader, word_in(walk->code_bytes, at->code_copies) +
					 (frame->copy + UINT64_C(1)) * sizeof(uint64_t));
}

/* Likewise, the offset in that bytecode. */
WALK_INLINE uint32_t python_position(const struct python_walk *walk, struct remote_reader *reader,
				     const struct python_frame *frame)
{
	const struct python_layout *layout = &walk->layout;
	uint64_t position = frame->instruction, size = INT32_MAX;

	if (layout->is.minor == 10) {
		position *= CODE_UNIT;
	} else if (layout->is.minor > 10) {
		position -= python_bytecode(walk, reader, frame);
		size = word_in(walk->code_bytes, layout->at.object_size) * CODE_UNIT;
	}
	return position < size ? (uint32_t)position : UINT32_MAX;
}

/* From 3.13 on, a frame of the interpreter's own checks what __init__ returns. Tracebacks lack it.
 */
WALK_INLINE bool is_shim(const struct python_walk *walk)
{
	const struct python_offsets *at = &walk->layout.at;

	return word_in(walk->code_bytes, at->code_name) ==
		       word_in(walk->code_bytes, at->code_file) &&
	       !int_in(walk->code_bytes, at->code_first_line);
}

/* False where the frame has no code object, or the stack has no room. */
WALK_INLINE bool python_add_frame(struct python_walk *walk, struct remote_reader *reader,
				  const struct python_frame *frame, struct walked_stack *stack)
{
	if (frame->code && !python_identify(walk, reader, frame->code)) {
		stack->state = WALK_TORN;
		return false;
	}
	if (frame->code && !is_shim(walk)) {
		uint32_t position = python_position(walk, reader, frame);
		uint64_t count = stack->count;

		if (count >= MOST_WALKED) {
			stack->state = WALK_GOES_ON;
			return false;
		}
		stack->frames[count] =
			(struct walked_frame){ walk->identity, frame->code, 0, position };
		stack->count++;
	}
	if (frame->anchor)
		walked_stack_anchor(stack, frame->anchor);
	return true;
}
