/*
 * One heap of the code cache: a run of blocks, each free or holding a blob, and a map with a byte
 * for each segment that leads back to the start of its block.
 */
#pragma once

#include "runtime/hotspot/vm.h"

struct code_heap {
	uint64_t address;
	struct vm_struct header; /* it counts blocks, so it changes whenever they do */
	uint64_t start;
	uint64_t limit; /* how far it may grow */
	uint64_t segment_map;
	unsigned segment_shift;
};

struct heap_block {
	uint64_t start;
	uint64_t end;
	uint64_t blob; /* its address, or 0 where the block is free */
};

/* An array of struct code_heap; empty while the JVM is still making them. */
GArray *code_heaps_read(const struct hotspot_vm *vm);

/* Reads the header again and tells whether it differs. */
bool code_heap_changed(const struct hotspot_vm *vm, struct code_heap *heap);

/*
 * Finds the block that holds an address. What has never been allocated counts as one free block
 * from that address up to the limit. Fails where the JVM is changing the block just now.
 */
bool code_heap_find(const struct hotspot_vm *vm, const struct code_heap *heap, uint64_t address,
		    struct heap_block *block);

/* Reads the block that is known to start here. */
bool code_heap_read_block(const struct hotspot_vm *vm, const struct code_heap *heap, uint64_t start,
			  struct heap_block *block);
