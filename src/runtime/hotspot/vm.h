/*
 * A HotSpot JVM as seen from outside: its memory, and the layout of its structures, which it
 * describes by name in tables that libjvm.so exports. The JVM runs on while we read, so any
 * pointer may be stale and any structure half written.
 */
#pragma once

#include "remote/reader.h"

/* A field of a structure, the size of a structure, or the address of a static variable. */
enum vm_item {
	/* The static variables come first, and among them those that a JVM may lack. */
	VM_FLAGS,
	VM_FLAG_COUNT,
	VM_THREAD_LIST,
	VM_FIRST_THREAD,
	VM_THREAD_CLASS,
	VM_STRING_CLASS,
	VM_OOP_BASE,
	VM_OOP_SHIFT,
	VM_CLASS_POINTER_BASE,
	VM_CLASS_POINTER_SHIFT,
	VM_COLLECTOR,
	VM_Z_GLOBALS,
	VM_HEAPS,
	VM_ONLY_HEAP,
	VM_CACHE_START,
	VM_CODELETS,
	VM_CALL_STUB_RETURN,

	VM_FIRST_REQUIRED,
	VM_MAJOR_VERSION = VM_FIRST_REQUIRED,
	VM_LAST_STATIC = VM_MAJOR_VERSION,

	VM_ARRAY_LENGTH,
	VM_ARRAY_DATA,
	VM_HEAP_SIZEOF,
	VM_HEAP_MEMORY,
	VM_HEAP_SEGMENT_MAP,
	VM_HEAP_SEGMENT_SHIFT,
	VM_SPACE_LOW,
	VM_SPACE_HIGH,
	VM_SPACE_LIMIT,
	VM_BLOCK_SIZEOF,
	VM_BLOCK_LENGTH,
	VM_BLOCK_USED,
	VM_BLOB_NAME,
	VM_BLOB_SIZE,
	VM_BLOB_FRAME_SIZE,
	VM_BLOB_FRAME_COMPLETE,
	VM_BLOB_DATA_OFFSET,
	VM_NMETHOD_SIZEOF,
	VM_NMETHOD_METHOD,
	VM_NMETHOD_STATE,
	VM_NMETHOD_ID,
	VM_NMETHOD_LEVEL,
	VM_NMETHOD_ENTRY_BCI,
	VM_NMETHOD_OSR_ENTRY,
	VM_NMETHOD_PCS_OFFSET,
	VM_PC_SIZEOF,
	VM_PC_OFFSET,
	VM_PC_SCOPE,
	VM_METHOD_CONST,
	VM_METHOD_CODE,
	VM_CONST_SIZEOF,
	VM_CONST_POOL,
	VM_CONST_FLAGS,
	VM_CONST_CODE_SIZE,
	VM_CONST_NAME,
	VM_CONST_SIGNATURE,
	VM_POOL_SIZEOF,
	VM_POOL_HOLDER,
	VM_POOL_LENGTH,
	VM_CLASS_NAME,
	VM_SYMBOL_LENGTH,
	VM_SYMBOL_TEXT,

	/* Each JVM has only some of the rest. */
	VM_FIRST_OPTIONAL,
	VM_POOL_SOURCE_FILE = VM_FIRST_OPTIONAL,
	VM_CLASS_SOURCE_FILE,
	VM_BLOB_CODE_BEGIN,
	VM_BLOB_CODE_OFFSET,
	VM_BLOB_MUTABLE_DATA,
	VM_BLOB_RELOCATION_SIZE,
	VM_NMETHOD_ENTRY,
	VM_NMETHOD_ENTRY_OFFSET,
	VM_NMETHOD_METADATA_OFFSET,
	VM_NMETHOD_SCOPES_BEGIN,
	VM_NMETHOD_SCOPES_OFFSET,
	VM_NMETHOD_DEPENDENCIES_OFFSET,
	VM_NMETHOD_IMMUTABLE_DATA,
	VM_NMETHOD_IMMUTABLE_SIZE,
	VM_NMETHOD_EXCEPTION_OFFSET,
	VM_NMETHOD_DEOPT_HANDLER,
	VM_NMETHOD_DEOPT_OFFSET,
	VM_NMETHOD_ORIGINAL_PC,
	VM_QUEUE_BUFFER,
	VM_QUEUE_END,
	VM_CODELET_SIZEOF,
	VM_CODELET_SIZE,
	VM_CODELET_DESCRIPTION,
	VM_BLOB_OOP_MAPS,
	VM_OOP_MAP_COUNT,
	VM_POOL_TAGS,
	VM_SMALL_ARRAY_DATA,
	VM_CLASS_POOL,
	VM_CLASS_LAYOUT,
	VM_CLASS_METHODS,
	VM_CLASS_FIELDS,
	VM_CLASS_FIELD_COUNT,
	VM_CLASS_FIELD_STREAM,
	VM_FLAG_SIZEOF,
	VM_FLAG_NAME,
	VM_FLAG_ADDRESS,
	VM_FLAG_BITS,
	VM_THREAD_LIST_LENGTH,
	VM_THREAD_LIST_DATA,
	VM_THREAD_NEXT,
	VM_THREAD_VIRTUAL,
	VM_THREAD_STACK_BASE,
	VM_THREAD_STACK_SIZE,
	VM_THREAD_OBJECT,
	VM_THREAD_NATIVE,
	VM_NATIVE_THREAD_ID,
	VM_Z_OFFSET_MASK,
	VM_Z_STALE_MASK,
	VM_Z_HEAP,
	VM_Z_PAGE_TABLE,
	VM_Z_FORWARDING_SIZEOF,
	VM_Z_FORWARDING_START,
	VM_Z_FORWARDING_SHIFT,
	VM_Z_FORWARDING_COUNT,
	VM_ITEM_COUNT,
};

/* No size in a loaded layout is larger, so a structure fits in a buffer of this size. */
#define VM_STRUCT_LIMIT 1024

struct vm_access {
	struct remote_reader *reader;
	/* The address of a variable that libjvm.so exports, or 0. */
	uint64_t (*find_export)(void *context, const char *name);
	void *context;
};

struct hotspot_vm {
	struct vm_access access;
	unsigned major_version; /* of the JDK */
	struct vm_place {
		uint64_t value; /* the offset, size or address */
		uint8_t width;	/* of the field or variable; 0 where this JVM lacks the item */
		bool is_signed;
	} layout[VM_ITEM_COUNT];
};

/*
 * Fills in all but `access`. Fails with ERROR_UNSUPPORTED where the tables lack something, as they
 * also do while the library is being loaded, and with ERROR_MISSING until the JVM has a code cache.
 */
bool hotspot_vm_load(struct hotspot_vm *vm, GError **error);

/* The first name under which a JVM may describe an item. */
const char *vm_item_name(enum vm_item item);

static inline bool vm_has(const struct hotspot_vm *vm, enum vm_item item)
{
	return vm->layout[item].width != 0;
}

/* An item's offset, size or address. */
static inline uint64_t vm_value(const struct hotspot_vm *vm, enum vm_item item)
{
	return vm->layout[item].value;
}

static inline bool vm_read(const struct hotspot_vm *vm, uint64_t address, void *buffer, size_t size)
{
	return remote_read(vm->access.reader, address, buffer, size);
}

/* Later reads see the JVM as it is from now on, and not as an earlier read of this turn saw it. */
static inline void vm_refresh(const struct hotspot_vm *vm)
{
	remote_refresh(vm->access.reader);
}

static inline bool vm_is_cut_off(const struct hotspot_vm *vm)
{
	return remote_is_cut_off(vm->access.reader);
}

/* A copy of one of the JVM's structures. */
struct vm_struct {
	uint8_t bytes[VM_STRUCT_LIMIT];
};

/* Reads as many bytes as `size_item` says, and zeroes the rest. */
bool vm_read_struct(const struct hotspot_vm *vm, uint64_t address, enum vm_item size_item,
		    struct vm_struct *copy);

/* A field of a copy; 0 where the JVM or the copy lacks it. Signed fields are extended. */
uint64_t vm_field(const struct hotspot_vm *vm, const struct vm_struct *copy, enum vm_item field);

/* The same from the JVM's memory; 0 where unreadable. For a static variable `object` is 0. */
uint64_t vm_fetch(const struct hotspot_vm *vm, uint64_t object, enum vm_item field);

/* A pointer in the JVM's memory; 0 where unreadable. */
uint64_t vm_pointer(const struct hotspot_vm *vm, uint64_t address);

/* A C string of up to 255 bytes, or NULL. */
char *vm_string(const struct hotspot_vm *vm, uint64_t address);
