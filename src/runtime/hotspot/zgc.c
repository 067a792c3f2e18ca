#include "runtime/hotspot/zgc.h"

#define HEAP_WORDS 2048
#define GRANULE_SHIFT 21
#define MAPPING_ALIGNMENT 4096
#define PROBE_LIMIT 64
/* An entry has a bit for "in use", the object's new offset, and its old index in the page. */
#define ENTRY_OFFSET_BITS 45
#define REMEMBERED_BITS 0x30
#define YOUNG_MOVE 1
#define OLD_MOVE 2

static uint64_t read_global(const struct zgc *zgc, const struct hotspot_vm *vm, enum vm_item field)
{
	return vm_pointer(vm, vm_fetch(vm, zgc->globals, field));
}

/*
 * The index of the next two words from `from` on that can be a table of this many granules, or 0.
 */
static size_t find_table(const struct hotspot_vm *vm, const uint64_t *words, size_t from,
			 uint64_t fewest, uint64_t most)
{
	for (size_t i = from; i + 1 < HEAP_WORDS; i++) {
		if (words[i] >= fewest && words[i] <= most &&
		    words[i + 1] % MAPPING_ALIGNMENT == 0 &&
		    vm_read(vm, words[i + 1], &(uint8_t){ 0 }, 1))
			return i;
	}
	return 0;
}

/*
 * Not every JVM describes its forwarding tables, so they are found by their shape. Like the table
 * of pages, which comes first and is no smaller, each is a number of granules and then the address
 * of a mapping with a pointer for each.
 */
void zgc_init(struct zgc *zgc, const struct hotspot_vm *vm, bool generational)
{
	uint64_t heap = vm_fetch(vm, 0, VM_COLLECTOR) + vm_value(vm, VM_Z_HEAP);
	g_autofree uint64_t *words = g_new0(uint64_t, HEAP_WORDS);

	*zgc = (struct zgc){ generational, vm_fetch(vm, 0, VM_Z_GLOBALS) };
	remote_read_some(vm->access.reader, heap + vm_value(vm, VM_Z_PAGE_TABLE), words,
			 HEAP_WORDS * sizeof(*words));
	for (size_t old = 0; (old = find_table(vm, words, old + 2, 1, words[0]));) {
		size_t young =
			generational ? find_table(vm, words, old + 2, words[old], words[old]) : old;

		if (young) {
			zgc->forwarding_tables[0] = words[old + 1];
			zgc->forwarding_tables[1] = words[young + 1];
			return;
		}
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
	uint64_t count = table && page ? vm_fetch(vm, page, VM_Z_FORWARDING_COUNT) : 0;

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

/*
 * Of bits 12 to 15, one differs from the other three. Its number, from 0 to 3, changes in its low
 * bit with each move of the young generation, and in its high bit with each move of the old one.
 */
static unsigned remap_number(uint64_t bits)
{
	unsigned four = bits >> 12 & 0xf;

	return (unsigned)__builtin_ctz(four & (four - 1) ? ~four : four | 8);
}

uint64_t zgc_object(const struct zgc *zgc, const struct hotspot_vm *vm, uint64_t reference)
{
	uint64_t address = zgc->generational ? without_color(reference) : reference;
	uint64_t stale_mask = read_global(zgc, vm, VM_Z_STALE_MASK);
	uint64_t offset_mask = read_global(zgc, vm, VM_Z_OFFSET_MASK);
	uint64_t offset = address & offset_mask;

	if (!(reference & stale_mask))
		return address;

	unsigned missed =
		zgc->generational ? remap_number(reference) ^ remap_number(stale_mask) : OLD_MOVE;

	/* Both of these bits mark a reference from one old object to another. */
	if (missed == (OLD_MOVE | YOUNG_MOVE) && (reference & REMEMBERED_BITS) == REMEMBERED_BITS)
		missed = OLD_MOVE;
	if (!(missed & YOUNG_MOVE && forward(vm, zgc->forwarding_tables[1], &offset)) &&
	    missed & OLD_MOVE)
		forward(vm, zgc->forwarding_tables[0], &offset);
	return (address & ~offset_mask) | offset;
}
