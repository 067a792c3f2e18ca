#include "runtime/hotspot/pool.h"

#define SMALL_POOL_LENGTH 256
#define TAG_METHOD 10
#define TAG_INTERFACE_METHOD 11

static char *read_symbol(const struct hotspot_vm *vm, uint64_t address)
{
	size_t length = address ? (uint16_t)vm_fetch(vm, address, VM_SYMBOL_LENGTH) : 0;
	g_autofree char *text = g_malloc0(length + 1);

	if (!length || !vm_read(vm, address + vm_value(vm, VM_SYMBOL_TEXT), text, length) ||
	    strlen(text) != length)
		return NULL;
	return g_steal_pointer(&text);
}

/* The slots follow the pool's header, and have the size of a pointer. */
static uint64_t read_slot(const struct hotspot_vm *vm, const struct hotspot_pool *pool,
			  uint64_t slot)
{
	uint64_t slots = pool->address + vm_value(vm, VM_POOL_SIZEOF);

	if (!slot || slot >= vm_field(vm, &pool->header, VM_POOL_LENGTH))
		return 0;
	return vm_pointer(vm, slots + slot * sizeof(uint64_t));
}

bool hotspot_pool_read(const struct hotspot_vm *vm, uint64_t address, struct hotspot_pool *pool)
{
	pool->address = address;
	return vm_read_struct(vm, address, VM_POOL_SIZEOF, &pool->header);
}

char *hotspot_class_name(const struct hotspot_vm *vm, uint64_t class)
{
	return read_symbol(vm, vm_fetch(vm, class, VM_CLASS_NAME));
}

char *hotspot_pool_class(const struct hotspot_vm *vm, const struct hotspot_pool *pool)
{
	return hotspot_class_name(vm, vm_field(vm, &pool->header, VM_POOL_HOLDER));
}

char *hotspot_pool_text(const struct hotspot_vm *vm, const struct hotspot_pool *pool, uint64_t slot)
{
	return read_symbol(vm, read_slot(vm, pool, slot));
}

char *hotspot_pool_source_file(const struct hotspot_vm *vm, const struct hotspot_pool *pool)
{
	uint64_t holder = vm_field(vm, &pool->header, VM_POOL_HOLDER);

	return hotspot_pool_text(vm, pool,
				 vm_has(vm, VM_CLASS_SOURCE_FILE)
					 ? vm_fetch(vm, holder, VM_CLASS_SOURCE_FILE)
					 : vm_field(vm, &pool->header, VM_POOL_SOURCE_FILE));
}

/*
 * A class's slot has the number of the slot with its name. In JDK 8 it points to the class instead,
 * or with its lowest bit set, to the name of a class that is not resolved yet.
 */
static char *class_in_slot(const struct hotspot_vm *vm, const struct hotspot_pool *pool,
			   uint64_t slot)
{
	uint64_t class = read_slot(vm, pool, slot);

	if (vm->major_version > 8)
		return hotspot_pool_text(vm, pool, (uint32_t) class >> 16);
	return class & 1 ? read_symbol(vm, class - 1) : hotspot_class_name(vm, class);
}

static void clear_callee(void *item)
{
	struct pool_callee *callee = item;

	g_free(callee->class);
	g_free(callee->name);
	g_free(callee->signature);
}

/* Each of the two slots that describe a method holds the numbers of two others, of 16 bits. */
static struct pool_callee read_callee(const struct hotspot_vm *vm, const struct hotspot_pool *pool,
				      uint64_t slot)
{
	uint32_t method = (uint32_t)read_slot(vm, pool, slot);
	uint32_t name_and_type = (uint32_t)read_slot(vm, pool, method >> 16);

	return (struct pool_callee){ class_in_slot(vm, pool, method & 0xffff),
				     hotspot_pool_text(vm, pool, name_and_type & 0xffff),
				     hotspot_pool_text(vm, pool, name_and_type >> 16) };
}

GArray *hotspot_pool_callees(const struct hotspot_vm *vm, const struct hotspot_pool *pool)
{
	GArray *callees = g_array_new(FALSE, FALSE, sizeof(struct pool_callee));
	uint64_t length = vm_field(vm, &pool->header, VM_POOL_LENGTH);
	uint64_t tag_array = vm_field(vm, &pool->header, VM_POOL_TAGS);
	uint8_t tags[SMALL_POOL_LENGTH];

	g_array_set_clear_func(callees, clear_callee);
	if (length > sizeof(tags) ||
	    !vm_read(vm, tag_array + vm_value(vm, VM_SMALL_ARRAY_DATA), tags, length))
		return callees;
	for (uint64_t slot = 1; slot < length; slot++) {
		if (tags[slot] != TAG_METHOD && tags[slot] != TAG_INTERFACE_METHOD)
			continue;

		struct pool_callee callee = read_callee(vm, pool, slot);

		g_array_append_val(callees, callee);
		if (!callee.class || !callee.name || !callee.signature)
			return g_array_set_size(callees, 0);
	}
	return callees;
}
