#include "runtime/hotspot/heap.h"

#include <string.h>

#define HEAP_COUNT_LIMIT 16
#define HEAP_SIZE_LIMIT (UINT64_C(1) << 32)
#define SEGMENT_UNUSED 0xff
#define HOP_LIMIT 4096

static bool read_heap(const struct hotspot_vm *vm, uint64_t address, struct code_heap *heap)
{
	uint64_t memory = address + vm_value(vm, VM_HEAP_MEMORY);

	*heap = (struct code_heap){
		.address = address,
		.start = vm_fetch(vm, memory, VM_SPACE_LOW),
		.limit = vm_fetch(vm, memory, VM_SPACE_LIMIT),
		.segment_map =
			vm_fetch(vm, address + vm_value(vm, VM_HEAP_SEGMENT_MAP), VM_SPACE_LOW),
		.segment_shift = (unsigned)vm_fetch(vm, address, VM_HEAP_SEGMENT_SHIFT),
	};
	return heap->start && heap->start < heap->limit && heap->limit < INT64_MAX &&
	       heap->limit - heap->start <= HEAP_SIZE_LIMIT && heap->segment_map &&
	       heap->segment_shift >= 4 && heap->segment_shift <= 16;
}

static uint64_t count_heaps(const struct hotspot_vm *vm)
{
	return vm_has(vm, VM_ONLY_HEAP) ? 1
					: vm_fetch(vm, vm_fetch(vm, 0, VM_HEAPS), VM_ARRAY_LENGTH);
}

GArray *code_heaps_read(const struct hotspot_vm *vm)
{
	GArray *heaps = g_array_new(FALSE, FALSE, sizeof(struct code_heap));
	uint64_t count = count_heaps(vm);
	uint64_t items = vm_has(vm, VM_ONLY_HEAP)
				 ? vm_value(vm, VM_ONLY_HEAP)
				 : vm_fetch(vm, vm_fetch(vm, 0, VM_HEAPS), VM_ARRAY_DATA);
	bool in_use = false;

	for (uint64_t i = 0; i < MIN(count, HEAP_COUNT_LIMIT); i++) {
		struct code_heap heap;
		struct heap_block first;

		if (!read_heap(vm, vm_pointer(vm, items + i * sizeof(uint64_t)), &heap))
			return g_array_set_size(heaps, 0);
		g_array_append_val(heaps, heap);
		in_use |= code_heap_find(vm, &heap, heap.start, &first) && first.blob;
	}
	/* The JVM makes all heaps before its first blob, so the list was whole if it still is. */
	vm_refresh(vm);
	if (!in_use || count != count_heaps(vm))
		g_array_set_size(heaps, 0);
	return heaps;
}

bool code_heap_changed(const struct hotspot_vm *vm, struct code_heap *heap)
{
	struct vm_struct header;

	if (!vm_read_struct(vm, heap->address, VM_HEAP_SIZEOF, &header) ||
	    memcmp(&header, &heap->header, sizeof(header)) == 0)
		return false;
	heap->header = header;
	return true;
}

bool code_heap_read_block(const struct hotspot_vm *vm, const struct code_heap *heap, uint64_t start,
			  struct heap_block *block)
{
	struct vm_struct header;

	if (!vm_read_struct(vm, start, VM_BLOCK_SIZEOF, &header))
		return false;

	uint64_t segments = vm_field(vm, &header, VM_BLOCK_LENGTH);

	if (!segments || segments > (heap->limit - start) >> heap->segment_shift)
		return false;
	block->start = start;
	block->end = start + (segments << heap->segment_shift);
	block->blob =
		vm_field(vm, &header, VM_BLOCK_USED) ? start + vm_value(vm, VM_BLOCK_SIZEOF) : 0;
	return block->blob < block->end;
}

bool code_heap_find(const struct hotspot_vm *vm, const struct code_heap *heap, uint64_t address,
		    struct heap_block *block)
{
	uint64_t committed =
		vm_fetch(vm, heap->address + vm_value(vm, VM_HEAP_MEMORY), VM_SPACE_HIGH);
	uint64_t segment = (address - heap->start) >> heap->segment_shift;
	uint8_t hop = SEGMENT_UNUSED;

	if (!committed ||
	    (address < committed && !vm_read(vm, heap->segment_map + segment, &hop, 1)))
		return false;
	if (hop == SEGMENT_UNUSED) {
		*block = (struct heap_block){ address, heap->limit };
		return true;
	}
	for (unsigned hops = 0; hop; hops++) {
		if (hop == SEGMENT_UNUSED || hop > segment || hops == HOP_LIMIT)
			return false;
		segment -= hop;
		if (!vm_read(vm, heap->segment_map + segment, &hop, 1))
			return false;
	}
	return code_heap_read_block(vm, heap, heap->start + (segment << heap->segment_shift),
				    block) &&
	       address < block->end;
}
