#include "runtime/hotspot/objects.h"

#include "runtime/hotspot/method.h"
#include "runtime/hotspot/pool.h"

#define FIELD_TABLE_LIMIT 4096
#define KNOWN_CLASS_LIMIT 128
#define STRING_SIZE_LIMIT 1024
#define CODER_LATIN1 0
#define CODER_UTF16 1
#define COMPACT_CLASS_SHIFT 42

/* A header is a word of marks, and the class follows it or is in its high bits. */
enum {
	COMPACT_HEADER = 8,
	COMPRESSED_HEADER = 12,
	FULL_HEADER = 16,
};

/* Each of these flags of a field means that one more number follows. */
#define FIELD_IS_INITIALIZED 0x01
#define FIELD_IS_GENERIC 0x04
#define FIELD_IS_CONTENDED 0x10

struct field {
	uint32_t name; /* a slot in the constant pool */
	uint32_t offset;
};

/* Up to JDK 20, a field takes six numbers of 16 bits, and its offset has a tag in its low bits. */
static struct field next_plain_field(struct cursor *cur)
{
	struct field field;

	cursor_u16(cur); /* access flags */
	field.name = cursor_u16(cur);
	cursor_u32(cur); /* signature and initial value */
	field.offset = cursor_u32(cur) >> 2;
	return field;
}

static struct field next_compressed_field(const struct hotspot_vm *vm, struct cursor *cur)
{
	struct field field = { .name = hotspot_number(vm, cur) };

	hotspot_number(vm, cur); /* signature */
	field.offset = hotspot_number(vm, cur);
	hotspot_number(vm, cur); /* access flags */

	uint32_t extras = hotspot_number(vm, cur) &
			  (FIELD_IS_INITIALIZED | FIELD_IS_GENERIC | FIELD_IS_CONTENDED);

	for (; extras; extras &= extras - 1)
		hotspot_number(vm, cur);
	return field;
}

/* They are in an array, of which the JVM's tables describe only a few items. String comes early. */
uint64_t hotspot_known_class(const struct hotspot_vm *vm, const char *name)
{
	for (uint64_t i = 0; i < KNOWN_CLASS_LIMIT; i++) {
		uint64_t class =
			vm_pointer(vm, vm_value(vm, VM_STRING_CLASS) + i * sizeof(uint64_t));
		g_autofree char *found = hotspot_class_name(vm, class);

		if (g_strcmp0(found, name) == 0)
			return class;
	}
	return 0;
}

uint32_t hotspot_field_offset(const struct hotspot_vm *vm, uint64_t class, const char *name)
{
	bool compressed = vm_has(vm, VM_CLASS_FIELD_STREAM);
	uint64_t array = vm_fetch(vm, class, compressed ? VM_CLASS_FIELD_STREAM : VM_CLASS_FIELDS);
	uint8_t table[FIELD_TABLE_LIMIT];
	struct hotspot_pool pool;

	if (!array || !hotspot_pool_read(vm, vm_fetch(vm, class, VM_CLASS_POOL), &pool))
		return 0;

	size_t size = remote_read_some(vm->access.reader, array + vm_value(vm, VM_SMALL_ARRAY_DATA),
				       table, sizeof(table));
	struct cursor cur = cursor_over(table, size);
	uint64_t count =
		compressed ? hotspot_number(vm, &cur) : vm_fetch(vm, class, VM_CLASS_FIELD_COUNT);

	if (compressed)
		hotspot_number(vm, &cur); /* the number of fields that the JVM has added */
	for (; count && !cur.overrun; count--) {
		struct field field =
			compressed ? next_compressed_field(vm, &cur) : next_plain_field(&cur);
		g_autofree char *text = hotspot_pool_text(vm, &pool, field.name);

		if (g_strcmp0(text, name) == 0)
			return field.offset;
	}
	return 0;
}

bool hotspot_objects_init(struct hotspot_objects *objects, const struct hotspot_vm *vm,
			  const struct hotspot_flag flags[FLAG_COUNT])
{
	const struct hotspot_flag *generational = &flags[FLAG_GENERATIONAL_ZGC];
	uint64_t string_class = vm_fetch(vm, 0, VM_STRING_CLASS);
	uint32_t header_size = flags[FLAG_COMPACT_HEADERS].value	     ? COMPACT_HEADER
			       : flags[FLAG_COMPRESSED_CLASS_POINTERS].value ? COMPRESSED_HEADER
									     : FULL_HEADER;

	*objects = (struct hotspot_objects){
		.vm = vm,
		.compressed = flags[FLAG_COMPRESSED_OOPS].value,
		.base = vm_fetch(vm, 0, VM_OOP_BASE),
		.shift = vm_fetch(vm, 0, VM_OOP_SHIFT) % 32,
		.uses_zgc = flags[FLAG_ZGC].value,
		.header_size = header_size,
		.array_length = header_size,
		/* Before JDK 23, an array's elements start at a multiple of 8. */
		.array_data =
			header_size == FULL_HEADER && vm->major_version < 23 ? 24 : header_size + 4,
		.string_value = hotspot_field_offset(vm, string_class, "value"),
		.string_coder = hotspot_field_offset(vm, string_class, "coder"),
	};
	/* Only JDK 21 to 23 have a flag for the choice. */
	if (objects->uses_zgc)
		zgc_init(&objects->zgc, vm,
			 generational->address ? generational->value : vm->major_version > 21);
	return objects->string_value && (objects->string_coder || vm->major_version == 8);
}

uint64_t hotspot_object_of_handle(const struct hotspot_objects *objects, uint64_t handle)
{
	uint64_t reference = vm_pointer(objects->vm, handle);

	return objects->uses_zgc ? zgc_object(&objects->zgc, objects->vm, reference) : reference;
}

uint64_t hotspot_object_of_field(const struct hotspot_objects *objects, uint64_t address)
{
	uint32_t reference;

	if (!objects->compressed)
		return hotspot_object_of_handle(objects, address);
	if (!vm_read(objects->vm, address, &reference, sizeof(reference)) || !reference)
		return 0;
	return objects->base + ((uint64_t)reference << objects->shift);
}

char *hotspot_object_class_name(const struct hotspot_objects *objects, uint64_t object)
{
	const struct hotspot_vm *vm = objects->vm;
	struct {
		uint64_t marks, class;
	} header = { 0 };

	if (!object || !vm_read(vm, object, &header, objects->header_size))
		return NULL;
	if (objects->header_size == COMPACT_HEADER)
		header.class = header.marks >> COMPACT_CLASS_SHIFT;
	if (objects->header_size != FULL_HEADER)
		header.class = vm_fetch(vm, 0, VM_CLASS_POINTER_BASE) +
			       (header.class << vm_fetch(vm, 0, VM_CLASS_POINTER_SHIFT) % 32);
	return hotspot_class_name(vm, header.class);
}

char *hotspot_string_read(const struct hotspot_objects *objects, uint64_t string)
{
	const struct hotspot_vm *vm = objects->vm;
	uint64_t array = hotspot_object_of_field(objects, string + objects->string_value);
	gunichar2 units[STRING_SIZE_LIMIT];
	uint8_t bytes[STRING_SIZE_LIMIT];
	uint32_t size;
	uint8_t coder = CODER_UTF16;

	if ((objects->string_coder &&
	     !vm_read(vm, string + objects->string_coder, &coder, sizeof(coder))) ||
	    !vm_read(vm, array + objects->array_length, &size, sizeof(size)))
		return NULL;
	/* JDK 8 has no coder, and its array is one of char. */
	size *= objects->string_coder ? 1 : 2;
	if (size > sizeof(bytes) || !vm_read(vm, array + objects->array_data, bytes, size))
		return NULL;
	if (coder != CODER_LATIN1)
		return g_utf16_to_utf8(memcpy(units, bytes, size), size / 2, NULL, NULL, NULL);
	for (uint32_t i = 0; i < size; i++)
		units[i] = bytes[i];
	return g_utf16_to_utf8(units, size, NULL, NULL, NULL);
}
