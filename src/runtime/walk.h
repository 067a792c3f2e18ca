/*
 * What a walker's eBPF program and the recorder exchange. This file is compiled for both, and so is
 * a runtime's code that walks its frames: only walk_read() differs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __bpf__
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct remote_reader;

/* It fails on a page that is not in memory, since a sample cannot wait for one. */
static inline bool walk_read(struct remote_reader *reader __attribute__((unused)), uint64_t address,
			     void *buffer, uint32_t size)
{
	return bpf_probe_read_user(buffer, size, (const void *)address) == 0;
}
#else
#include "remote/reader.h"

static inline bool walk_read(struct remote_reader *reader, uint64_t address, void *buffer,
			     uint32_t size)
{
	return remote_read(reader, address, buffer, size);
}
#endif

/* The kernel's verifier follows a program best where it has no calls but those that it needs. */
#define WALK_INLINE static inline __attribute__((always_inline, unused))

/* 0 where it cannot be read. */
WALK_INLINE uint64_t walk_word(struct remote_reader *reader, uint64_t address)
{
	uint64_t word = 0;

	return walk_read(reader, address, &word, sizeof(word)) ? word : 0;
}

enum {
	/* The kernel allows 32 KB for what a program keeps on one CPU. */
	MOST_WALKED = 1020,
	LARGEST_WALK_COPY = 16 << 10,
	WALK_LAYOUT_WORDS = 16,
	MOST_WALKED_PROCESSES = 4096,
	MOST_WALKED_NAMESPACES = 16,
};

/* The native function that runs the frame has no known place on the native stack. */
#define ANCHOR_UNKNOWN 1

struct walked_frame {
	uint64_t identity; /* it changes if another function comes to be at the same address */
	uint64_t function; /* its address */
	/*
	 * One call of the interpreter's loop may run several frames. The outermost of them has an
	 * address within that call's native frame here, or ANCHOR_UNKNOWN. The others have 0.
	 */
	uint64_t anchor;
	uint32_t position; /* in the function's bytecode, or UINT32_MAX */
	uint32_t unused;
};

enum walk_record_kind {
	WALK_STACK,
	WALK_COPY,
};

struct walk_record {
	uint16_t kind;
	uint16_t cpu;
	uint32_t serial; /* see struct walk_target */
};

enum walk_state {
	WALK_GOES_ON, /* in a finished stack: there are more frames than it has room for */
	WALK_WHOLE,
	WALK_TORN, /* the frames were being changed, or are not understood */
};

/* There is one for each sample of a target. Only `count` frames are sent, the innermost first. */
struct walked_stack {
	struct walk_record header;
	uint64_t began; /* on the kernel's monotonic clock */
	uint64_t ended;
	uint64_t ip; /* the sample's */
	uint32_t count;
	uint16_t state;
	uint16_t anchors_are_wrong;
	struct walked_frame frames[MOST_WALKED];
};

/*
 * Memory that it takes to name a function, which may be freed before the recorder can look. It
 * comes before the first stack that has the function. Only `size` bytes are sent.
 */
struct walk_copy {
	struct walk_record header;
	uint64_t address;
	uint64_t size;
	uint8_t bytes[LARGEST_WALK_COPY];
};

/* A pid namespace, by its file in /proc. The device is in the kernel's own encoding. */
struct walk_namespace {
	uint64_t device;
	uint64_t inode;
};

/* A process, by its pid in the namespace with this inode; with 0, in the machine's own. */
struct walk_key {
	uint32_t pid;
	uint32_t inode;
};

/* A process whose frames are wanted. */
struct walk_target {
	struct walk_namespace namespace;
	uint64_t layout[WALK_LAYOUT_WORDS]; /* the runtime's own */
	uint32_t serial;		    /* no other target has it */
	uint32_t unused;
};

/* Says that the last frame so far was the outermost of one call of the loop. */
WALK_INLINE void walked_stack_anchor(struct walked_stack *stack, uint64_t anchor)
{
	uint64_t last = (uint64_t)stack->count - 1;

	if (last < MOST_WALKED && !stack->frames[last].anchor)
		stack->frames[last].anchor = anchor;
}

WALK_INLINE uint64_t walk_hash(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}
