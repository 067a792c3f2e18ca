#include "runtime/hotspot/vm.h"

#include "base/cursor.h"

#define TABLE_ROW_LIMIT 8192
#define ROW_SIZE_LIMIT 256
#define FIELD_OFFSET_LIMIT 16384

/* "Type.field", or "Type" for its size. An item may have a row for each name that it has had. */
static const struct wanted {
	const char *name;
	enum vm_item item;
} wanted_items[] = {
	{ "Abstract_VM_Version._vm_major_version", VM_MAJOR_VERSION },
	{ "CodeCache._heaps", VM_HEAPS },
	{ "CodeCache._heap", VM_ONLY_HEAP },
	{ "CodeCache._low_bound", VM_CACHE_START },
	{ "GrowableArrayBase._len", VM_ARRAY_LENGTH },
	{ "GenericGrowableArray._len", VM_ARRAY_LENGTH },
	{ "GrowableArray<int>._data", VM_ARRAY_DATA },
	{ "CodeHeap", VM_HEAP_SIZEOF },
	{ "CodeHeap._memory", VM_HEAP_MEMORY },
	{ "CodeHeap._segmap", VM_HEAP_SEGMENT_MAP },
	{ "CodeHeap._log2_segment_size", VM_HEAP_SEGMENT_SHIFT },
	{ "VirtualSpace._low", VM_SPACE_LOW },
	{ "VirtualSpace._high", VM_SPACE_HIGH },
	{ "VirtualSpace._high_boundary", VM_SPACE_LIMIT },
	{ "HeapBlock", VM_BLOCK_SIZEOF },
	{ "HeapBlock::Header._length", VM_BLOCK_LENGTH },
	{ "HeapBlock::Header._used", VM_BLOCK_USED },
	{ "CodeBlob._name", VM_BLOB_NAME },
	{ "CodeBlob._size", VM_BLOB_SIZE },
	{ "CodeBlob._frame_size", VM_BLOB_FRAME_SIZE },
	{ "CodeBlob._frame_complete_offset", VM_BLOB_FRAME_COMPLETE },
	{ "CodeBlob._data_offset", VM_BLOB_DATA_OFFSET },
	{ "CodeBlob._code_begin", VM_BLOB_CODE_BEGIN },
	{ "CodeBlob._code_offset", VM_BLOB_CODE_OFFSET },
	{ "CodeBlob._mutable_data", VM_BLOB_MUTABLE_DATA },
	{ "CodeBlob._relocation_size", VM_BLOB_RELOCATION_SIZE },
	{ "nmethod", VM_NMETHOD_SIZEOF },
	{ "nmethod._method", VM_NMETHOD_METHOD },
	{ "CompiledMethod._method", VM_NMETHOD_METHOD },
	{ "nmethod._state", VM_NMETHOD_STATE },
	{ "nmethod._compile_id", VM_NMETHOD_ID },
	{ "nmethod._comp_level", VM_NMETHOD_LEVEL },
	{ "nmethod._entry_bci", VM_NMETHOD_ENTRY_BCI },
	{ "nmethod._osr_entry_point", VM_NMETHOD_OSR_ENTRY },
	{ "nmethod._verified_entry_point", VM_NMETHOD_ENTRY },
	{ "nmethod._verified_entry_offset", VM_NMETHOD_ENTRY_OFFSET },
	{ "nmethod._scopes_pcs_offset", VM_NMETHOD_PCS_OFFSET },
	{ "nmethod._metadata_offset", VM_NMETHOD_METADATA_OFFSET },
	{ "CompiledMethod._scopes_data_begin", VM_NMETHOD_SCOPES_BEGIN },
	{ "nmethod._scopes_data_offset", VM_NMETHOD_SCOPES_OFFSET },
	{ "nmethod._dependencies_offset", VM_NMETHOD_DEPENDENCIES_OFFSET },
	{ "nmethod._immutable_data", VM_NMETHOD_IMMUTABLE_DATA },
	{ "nmethod._immutable_data_size", VM_NMETHOD_IMMUTABLE_SIZE },
	{ "nmethod._exception_offset", VM_NMETHOD_EXCEPTION_OFFSET },
	{ "nmethod._deopt_handler_offset", VM_NMETHOD_DEOPT_OFFSET },
	{ "nmethod._deoptimize_offset", VM_NMETHOD_DEOPT_OFFSET },
	{ "CompiledMethod._deopt_handler_begin", VM_NMETHOD_DEOPT_HANDLER },
	{ "nmethod._orig_pc_offset", VM_NMETHOD_ORIGINAL_PC },
	{ "AbstractInterpreter._code", VM_CODELETS },
	{ "StubQueue._stub_buffer", VM_QUEUE_BUFFER },
	{ "StubQueue._queue_end", VM_QUEUE_END },
	{ "InterpreterCodelet", VM_CODELET_SIZEOF },
	{ "InterpreterCodelet._size", VM_CODELET_SIZE },
	{ "InterpreterCodelet._description", VM_CODELET_DESCRIPTION },
	{ "StubRoutines._call_stub_return_address", VM_CALL_STUB_RETURN },
	{ "PcDesc", VM_PC_SIZEOF },
	{ "PcDesc._pc_offset", VM_PC_OFFSET },
	{ "PcDesc._scope_decode_offset", VM_PC_SCOPE },
	{ "Method._constMethod", VM_METHOD_CONST },
	{ "Method._code", VM_METHOD_CODE },
	{ "ConstMethod", VM_CONST_SIZEOF },
	{ "ConstMethod._constants", VM_CONST_POOL },
	{ "ConstMethod._flags", VM_CONST_FLAGS },
	{ "ConstMethod._flags._flags", VM_CONST_FLAGS },
	{ "ConstMethod._code_size", VM_CONST_CODE_SIZE },
	{ "ConstMethod._name_index", VM_CONST_NAME },
	{ "ConstMethod._signature_index", VM_CONST_SIGNATURE },
	{ "ConstantPool", VM_POOL_SIZEOF },
	{ "ConstantPool._pool_holder", VM_POOL_HOLDER },
	{ "ConstantPool._length", VM_POOL_LENGTH },
	{ "ConstantPool._source_file_name_index", VM_POOL_SOURCE_FILE },
	{ "InstanceKlass._source_file_name_index", VM_CLASS_SOURCE_FILE },
	{ "Klass._name", VM_CLASS_NAME },
	{ "Symbol._length", VM_SYMBOL_LENGTH },
	{ "Symbol._body[0]", VM_SYMBOL_TEXT },
	{ "Symbol._body", VM_SYMBOL_TEXT },
	{ "CodeBlob._oop_maps", VM_BLOB_OOP_MAPS },
	{ "ImmutableOopMapSet._count", VM_OOP_MAP_COUNT },
	{ "OopMapSet._om_count", VM_OOP_MAP_COUNT },
	{ "ConstantPool._tags", VM_POOL_TAGS },
	{ "Array<u1>._data", VM_SMALL_ARRAY_DATA },
	{ "InstanceKlass._constants", VM_CLASS_POOL },
	{ "Klass._layout_helper", VM_CLASS_LAYOUT },
	{ "InstanceKlass._methods", VM_CLASS_METHODS },
	{ "InstanceKlass._fields", VM_CLASS_FIELDS },
	{ "InstanceKlass._java_fields_count", VM_CLASS_FIELD_COUNT },
	{ "InstanceKlass._fieldinfo_stream", VM_CLASS_FIELD_STREAM },
	{ "JVMFlag", VM_FLAG_SIZEOF },
	{ "JVMFlag.flags", VM_FLAGS },
	{ "JVMFlag.numFlags", VM_FLAG_COUNT },
	{ "JVMFlag._name", VM_FLAG_NAME },
	{ "JVMFlag._addr", VM_FLAG_ADDRESS },
	{ "JVMFlag._flags", VM_FLAG_BITS },
	{ "Flag", VM_FLAG_SIZEOF },
	{ "Flag.flags", VM_FLAGS },
	{ "Flag.numFlags", VM_FLAG_COUNT },
	{ "Flag._name", VM_FLAG_NAME },
	{ "Flag._addr", VM_FLAG_ADDRESS },
	{ "Flag._flags", VM_FLAG_BITS },
	{ "Threads._thread_list", VM_FIRST_THREAD },
	{ "JavaThread._next", VM_THREAD_NEXT },
	{ "ThreadsSMRSupport._java_thread_list", VM_THREAD_LIST },
	{ "ThreadsList._length", VM_THREAD_LIST_LENGTH },
	{ "ThreadsList._threads", VM_THREAD_LIST_DATA },
	{ "JavaThread._vthread", VM_THREAD_VIRTUAL },
	{ "JavaThread._stack_base", VM_THREAD_STACK_BASE },
	{ "JavaThread._stack_size", VM_THREAD_STACK_SIZE },
	{ "JavaThread._threadObj", VM_THREAD_OBJECT },
	{ "JavaThread._osthread", VM_THREAD_NATIVE },
	{ "Thread._osthread", VM_THREAD_NATIVE },
	{ "OSThread._thread_id", VM_NATIVE_THREAD_ID },
	{ "vmClasses._klasses[static_cast<int>(vmClassID::Thread_klass_knum)]", VM_THREAD_CLASS },
	{ "vmClasses._klasses[static_cast<int>(vmClassID::String_klass_knum)]", VM_STRING_CLASS },
	{ "SystemDictionary._well_known_klasses[SystemDictionary::Thread_klass_knum]",
	  VM_THREAD_CLASS },
	{ "SystemDictionary._well_known_klasses[SystemDictionary::String_klass_knum]",
	  VM_STRING_CLASS },
	{ "Universe._narrow_oop._base", VM_OOP_BASE },
	{ "Universe._narrow_oop._shift", VM_OOP_SHIFT },
	{ "CompressedOops._narrow_oop._base", VM_OOP_BASE },
	{ "CompressedOops._narrow_oop._shift", VM_OOP_SHIFT },
	{ "CompressedOops._base", VM_OOP_BASE },
	{ "CompressedOops._shift", VM_OOP_SHIFT },
	{ "CompressedKlassPointers._narrow_klass._base", VM_CLASS_POINTER_BASE },
	{ "CompressedKlassPointers._narrow_klass._shift", VM_CLASS_POINTER_SHIFT },
	{ "CompressedKlassPointers._base", VM_CLASS_POINTER_BASE },
	{ "CompressedKlassPointers._shift", VM_CLASS_POINTER_SHIFT },
	{ "Universe._collectedHeap", VM_COLLECTOR },
	{ "ZGlobalsForVMStructs._instance_p", VM_Z_GLOBALS },
	{ "ZGlobalsForVMStructs._ZAddressOffsetMask", VM_Z_OFFSET_MASK },
	{ "ZGlobalsForVMStructs._ZAddressBadMask", VM_Z_STALE_MASK },
	{ "ZGlobalsForVMStructs._ZPointerLoadBadMask", VM_Z_STALE_MASK },
	{ "ZCollectedHeap._heap", VM_Z_HEAP },
	{ "ZHeap._page_table", VM_Z_PAGE_TABLE },
	{ "ZForwarding", VM_Z_FORWARDING_SIZEOF },
	{ "ZForwarding._virtual", VM_Z_FORWARDING_START },
	{ "ZForwarding._object_alignment_shift", VM_Z_FORWARDING_SHIFT },
	{ "ZForwarding._entries", VM_Z_FORWARDING_COUNT },
};

const char *vm_item_name(enum vm_item item)
{
	for (size_t i = 0; i < G_N_ELEMENTS(wanted_items); i++) {
		if (wanted_items[i].item == item)
			return wanted_items[i].name;
	}
	return NULL;
}

static uint64_t decode(const struct vm_place *place, const uint8_t *bytes)
{
	struct cursor cur = cursor_over(bytes, place->width);

	switch (place->width) {
	case 1:
		return place->is_signed ? (uint64_t)(int8_t)cursor_u8(&cur) : cursor_u8(&cur);
	case 2:
		return place->is_signed ? (uint64_t)(int16_t)cursor_u16(&cur) : cursor_u16(&cur);
	case 4:
		return place->is_signed ? (uint64_t)(int32_t)cursor_u32(&cur) : cursor_u32(&cur);
	default:
		return cursor_u64(&cur);
	}
}

bool vm_read_struct(const struct hotspot_vm *vm, uint64_t address, enum vm_item size_item,
		    struct vm_struct *copy)
{
	memset(copy, 0, sizeof(*copy));
	return vm_read(vm, address, copy->bytes, vm_value(vm, size_item));
}

uint64_t vm_field(const struct hotspot_vm *vm, const struct vm_struct *copy, enum vm_item field)
{
	const struct vm_place *place = &vm->layout[field];

	if (place->value > sizeof(copy->bytes) - place->width)
		return 0;
	return decode(place, copy->bytes + place->value);
}

uint64_t vm_fetch(const struct hotspot_vm *vm, uint64_t object, enum vm_item field)
{
	const struct vm_place *place = &vm->layout[field];
	uint8_t bytes[sizeof(uint64_t)];

	return vm_read(vm, object + place->value, bytes, place->width) ? decode(place, bytes) : 0;
}

uint64_t vm_pointer(const struct hotspot_vm *vm, uint64_t address)
{
	return remote_word(vm->access.reader, address);
}

char *vm_string(const struct hotspot_vm *vm, uint64_t address)
{
	char text[256];
	size_t size =
		address ? remote_read_some(vm->access.reader, address, text, sizeof(text)) : 0;

	return size && memchr(text, 0, size) ? g_strdup(text) : NULL;
}

/* One of the exported tables. Further exports give the size of a row and the columns' offsets. */
struct table {
	struct hotspot_vm *vm;
	const char *prefix;
	uint64_t next;
	uint64_t stride;
	unsigned rows;
	uint8_t row[ROW_SIZE_LIMIT];
};

static uint64_t exported(const struct hotspot_vm *vm, const char *prefix, const char *rest)
{
	g_autofree char *name = g_strconcat(prefix, rest, NULL);

	return vm_pointer(vm, vm->access.find_export(vm->access.context, name));
}

static struct table table_open(struct hotspot_vm *vm, const char *name, const char *prefix)
{
	return (struct table){ .vm = vm,
			       .prefix = prefix,
			       .next = exported(vm, name, ""),
			       .stride = exported(vm, prefix, "ArrayStride") };
}

static uint64_t table_column(const struct table *table, const char *name)
{
	return exported(table->vm, table->prefix, name);
}

static uint64_t table_cell(const struct table *table, uint64_t column)
{
	struct cursor cur = cursor_over(table->row, table->stride);

	cursor_bytes(&cur, column);
	return cursor_u64(&cur);
}

/* A table ends with a row whose `name_column` is null. */
static bool table_next(struct table *table, uint64_t name_column)
{
	if (table->stride > sizeof(table->row) || ++table->rows > TABLE_ROW_LIMIT ||
	    !vm_read(table->vm, table->next, table->row, table->stride))
		return false;
	table->next += table->stride;
	return table_cell(table, name_column) != 0;
}

static struct vm_place *place_named(struct hotspot_vm *vm, const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(wanted_items); i++) {
		if (strcmp(wanted_items[i].name, name) == 0)
			return &vm->layout[wanted_items[i].item];
	}
	return NULL;
}

static bool type_is_wanted(const char *type)
{
	size_t length = strlen(type);

	for (size_t i = 0; i < G_N_ELEMENTS(wanted_items); i++) {
		const char *name = wanted_items[i].name;

		if (strncmp(name, type, length) == 0 && name[length] == '.')
			return true;
	}
	return false;
}

/* Gives a table from each type's name to its size. */
static GHashTable *load_types(struct hotspot_vm *vm)
{
	GHashTable *sizes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct table table = table_open(vm, "gHotSpotVMTypes", "gHotSpotVMTypeEntry");
	uint64_t name_column = table_column(&table, "TypeNameOffset");
	uint64_t size_column = table_column(&table, "SizeOffset");

	/* Fields have these two types, but the table leaves them out. */
	g_hash_table_insert(sizes, g_strdup("signed char"), GSIZE_TO_POINTER(1));
	g_hash_table_insert(sizes, g_strdup("int16_t"), GSIZE_TO_POINTER(2));
	while (table_next(&table, name_column)) {
		char *name = vm_string(vm, table_cell(&table, name_column));
		uint64_t size = table_cell(&table, size_column);
		/* A type must not pass for a field or a variable, whose names have a dot. */
		struct vm_place *place = name && !strchr(name, '.') ? place_named(vm, name) : NULL;

		if (place && size && size <= VM_STRUCT_LIMIT)
			*place = (struct vm_place){ .value = size, .width = 1 };
		if (name)
			g_hash_table_insert(sizes, name, GSIZE_TO_POINTER(size));
	}
	return sizes;
}

static struct vm_place place_of_field(GHashTable *sizes, const char *type, uint64_t value)
{
	static const char *const signed_types[] = { "int", "int16_t", "signed char", NULL };

	if (g_str_has_prefix(type, "volatile "))
		type += strlen("volatile ");
	if (g_str_has_prefix(type, "const "))
		type += strlen("const ");

	size_t size = GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, type));

	/* Of a pointer or an embedded structure we read the first word. */
	return (struct vm_place){ .value = value,
				  .width = size == 1 || size == 2 || size == 4 ? size : 8,
				  .is_signed = g_strv_contains(signed_types, type) };
}

static void load_fields(struct hotspot_vm *vm, GHashTable *sizes)
{
	struct table table = table_open(vm, "gHotSpotVMStructs", "gHotSpotVMStructEntry");
	uint64_t owner_column = table_column(&table, "TypeNameOffset");
	uint64_t field_column = table_column(&table, "FieldNameOffset");
	uint64_t type_column = table_column(&table, "TypeStringOffset");
	uint64_t offset_column = table_column(&table, "OffsetOffset");
	uint64_t address_column = table_column(&table, "AddressOffset");

	while (table_next(&table, owner_column)) {
		g_autofree char *owner = vm_string(vm, table_cell(&table, owner_column));

		if (!owner || !type_is_wanted(owner))
			continue;

		g_autofree char *field = vm_string(vm, table_cell(&table, field_column));
		g_autofree char *name = g_strconcat(owner, ".", field, NULL);
		struct vm_place *place = place_named(vm, name);

		if (!place)
			continue;

		g_autofree char *type = vm_string(vm, table_cell(&table, type_column));
		bool is_static = place <= &vm->layout[VM_LAST_STATIC];
		uint64_t value = table_cell(&table, is_static ? address_column : offset_column);

		if (is_static ? value != 0 : value <= FIELD_OFFSET_LIMIT)
			*place = place_of_field(sizes, type ?: "", value);
	}
}

static void read_tables(struct hotspot_vm *vm)
{
	memset(vm->layout, 0, sizeof(vm->layout));
	vm_refresh(vm);

	g_autoptr(GHashTable) sizes = load_types(vm);

	load_fields(vm, sizes);
}

static bool load_layout(struct hotspot_vm *vm, GError **error)
{
	read_tables(vm);
	if (vm_is_cut_off(vm))
		return fail(error, ERROR_MISSING, "there was no time to read its tables");
	for (size_t i = 0; i < G_N_ELEMENTS(wanted_items); i++) {
		enum vm_item item = wanted_items[i].item;

		if (item >= VM_FIRST_REQUIRED && item < VM_FIRST_OPTIONAL && !vm_has(vm, item))
			return fail(error, ERROR_UNSUPPORTED, "it does not describe %s",
				    wanted_items[i].name);
	}
	if (!vm_has(vm, VM_BLOB_CODE_BEGIN) && !vm_has(vm, VM_BLOB_CODE_OFFSET))
		return fail(error, ERROR_UNSUPPORTED, "it does not say where a blob's code starts");
	if (!vm_has(vm, VM_ONLY_HEAP) && !(vm_has(vm, VM_HEAPS) && vm_has(vm, VM_CACHE_START)))
		return fail(error, ERROR_UNSUPPORTED, "it does not say where its code cache is");
	return true;
}

static bool has_code_cache(const struct hotspot_vm *vm)
{
	if (!vm_has(vm, VM_ONLY_HEAP))
		return vm_fetch(vm, 0, VM_CACHE_START);

	uint64_t heap = vm_fetch(vm, 0, VM_ONLY_HEAP);

	return heap && vm_fetch(vm, heap + vm_value(vm, VM_HEAP_MEMORY), VM_SPACE_LOW);
}

bool hotspot_vm_load(struct hotspot_vm *vm, GError **error)
{
	/* The library's initialisers fill in the tables: trust only those read after start-up. */
	if (!vm_has(vm, VM_CACHE_START) && !vm_has(vm, VM_ONLY_HEAP) && !load_layout(vm, error))
		return false;
	if (!has_code_cache(vm))
		return fail(error, ERROR_MISSING, "it has not started");
	if (!load_layout(vm, error))
		return false;
	/* JDK 8, the last with a single heap of code, gives HotSpot's own version, which is 25. */
	vm->major_version =
		vm_has(vm, VM_ONLY_HEAP) ? 8 : (unsigned)vm_fetch(vm, 0, VM_MAJOR_VERSION);
	return true;
}
