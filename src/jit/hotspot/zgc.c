#include "jit/hotspot/zgc.h"

#define HEAP_WORDS 2048
#define GRANULE_SHIFT 21
#define PROBE_LIMIT 64
/* An entry has a bit for "in use", the object's new offset, and its old index in the page. */
#define ENTRY_OFFSET_BITS 45

/*
 * A forwarding table has a pointer for each granule of the heap, and so has the table of pages.
 * Only the latter is always described, so the others are found by the size that they share with it.
 */
void zgc_init(struct zgc *zgc, const struct hotspot_vm *vm, bool generational)
{
	uint64_t heap = vm_fetch(vm, 0, VM_COLLECTOR) + vm_value(vm, VM_Z_HEAP);
	uint64_t pages = heap + vm_value(vm, VM_Z_PAGE_TABLE);
	uint64_t granules = vm_pointer(vm, pages);
	g_autofree uint64_t *words = g_new0(uint64_t, HEAP_WORDS);
	size_t found = 0;

	*zgc = (struct zgc){ generational, vm_fetch(vm, 0, VM_Z_GLOBALS) };
	vm->access.read(vm->access.context, pages, words, HEAP_WORDS * sizeof(*words));
	for (size_t i = 2; granules && i + 1 < HEAP_WORDS && found < 1U + generational; i++) {
		if (words[i] == granules && vm_read(vm, words[i + 1], &(uint8_t){ 0 }, 1))
			zgc->forwarding_tables[found++] = words[i + 1];
	}
}

/*
 * The generational collector keeps 16 bits below the address. On x86 the address overlaps them, and
 * starts just above the lowest of bits 12 to 15 that is set.
 */
static uint64_t without_color(uint64_t reference)
{
#ifdef __x86_64__
	return reference >> (13 + __builtin_ctzll(reference >> 12 | 8));
#else
	return reference >> 16;
#endif
}

/* Thomas Wang's hash of 32 bits, by which the collector places its entries. */
static uint32_t hash_index(uint32_t index)
{
	index = index * 32767 - 1;
	index = (index ^ index >> 12) * 5;
	index = (index ^ index >> 4) * 2057;
	return index ^ index >> 16;
}

/* Changes an offset in the heap to the one that its object was moved to, if the table has it. */
static bool forward(const struct hotspot_vm *vm, uint64_t table, uint64_t *offset)
{
	uint64_t page = vm_pointer(vm, table + (*offset >> GRANULE_SHIFT) * sizeof(uint64_t));
	uint64_t entries = page + vm_value(vm, VM_Z_FORWARDING_SIZEOF);
	uint64_t count = page ? vm_fetch(vm, page, VM_Z_FORWARDING_COUNT) : 0;

	if (!count)
		return false;

	uint64_t index = (*offset - vm_fetch(vm, page, VM_Z_FORWARDING_START)) >>
			 vm_fetch(vm, page, VM_Z_FORWARDING_SHIFT) % 64;

	for (uint64_t probe = 0; probe < PROBE_LIMIT; probe++) {
		uint64_t slot = (hash_index((uint32_t)index) + probe) % count;
		uint64_t entry = vm_pointer(vm, entries + slot * sizeof(uint64_t));

		if (!(entry & 1))
			break;
		if (entry >> (1 + ENTRY_OFFSET_BITS) == index) {
			*offset = entry >> 1 & ((1ULL << ENTRY_OFFSET_BITS) - 1);
			return true;
		}
	}
	return false;
}

uint64_t zgc_object(const struct zgc *zgc, const struct hotspot_vm *vm, uint64_t reference)
{
	uint64_t address = zgc->generational ? without_color(reference) : reference;
	uint64_t stale_mask = vm_pointer(vm, vm_fetch(vm, zgc->globals, VM_Z_STALE_MASK));
	uint64_t offset_mask = vm_pointer(vm, vm_fetch(vm, zgc->globals, VM_Z_OFFSET_MASK));
	uint64_t offset = address & offset_mask;

	for (size_t i = 0; reference & stale_mask && i < G_N_ELEMENTS(zgc->forwarding_tables);
	     i++) {
		if (zgc->forwarding_tables[i] && forward(vm, zgc->forwarding_tables[i], &offset))
			break;
	}
	return (address & ~offset_mask) | offset;
}
