#include "runtime/hotspot/flags.h"

#define FLAG_ROW_LIMIT 8192
#define ORIGIN_MASK 0xf /* these bits say who set the flag, and are zero for nobody */

static const char *const flag_names[FLAG_COUNT] = {
	[FLAG_DEBUG_NON_SAFEPOINTS] = "DebugNonSafepoints",
	[FLAG_COMPRESSED_OOPS] = "UseCompressedOops",
	[FLAG_COMPRESSED_CLASS_POINTERS] = "UseCompressedClassPointers",
	[FLAG_COMPACT_HEADERS] = "UseCompactObjectHeaders",
	[FLAG_ZGC] = "UseZGC",
	[FLAG_GENERATIONAL_ZGC] = "ZGenerational",
};

static struct hotspot_flag read_flag(const struct hotspot_vm *vm, const struct vm_struct *row)
{
	uint64_t address = vm_field(vm, row, VM_FLAG_ADDRESS);
	uint8_t value;

	if (!address || !vm_has(vm, VM_FLAG_BITS) || !vm_read(vm, address, &value, 1) || value > 1)
		return (struct hotspot_flag){ 0 };
	return (struct hotspot_flag){ address, value,
				      !(vm_field(vm, row, VM_FLAG_BITS) & ORIGIN_MASK) };
}

void hotspot_flags_read(const struct hotspot_vm *vm, struct hotspot_flag flags[FLAG_COUNT])
{
	uint64_t count = MIN(vm_fetch(vm, 0, VM_FLAG_COUNT), FLAG_ROW_LIMIT);
	uint64_t row_size = vm_value(vm, VM_FLAG_SIZEOF);
	g_autofree uint8_t *table = g_malloc(count * row_size);
	struct vm_struct row = { 0 };

	memset(flags, 0, FLAG_COUNT * sizeof(*flags));
	if (!table || !vm_read(vm, vm_fetch(vm, 0, VM_FLAGS), table, count * row_size))
		return;
	for (uint64_t i = 0; i < count; i++) {
		memcpy(row.bytes, table + i * row_size, row_size);

		g_autofree char *name = vm_string(vm, vm_field(vm, &row, VM_FLAG_NAME));

		for (enum hotspot_flag_name flag = 0; name && flag < FLAG_COUNT; flag++) {
			if (strcmp(name, flag_names[flag]) == 0)
				flags[flag] = read_flag(vm, &row);
		}
	}
}
