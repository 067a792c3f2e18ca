#include "jit/hotspot/scopes.h"

#include "base/intmap.h"
#include "jit/hotspot/method.h"

#define TABLE_SIZE_LIMIT (16 << 20)
#define METHOD_INDEX_LIMIT 65536
#define INLINE_DEPTH_LIMIT 256
#define LINE_COUNT_LIMIT 200000

/* Where a compiled method keeps its tables. */
struct places {
	uint64_t pcs, pcs_end;	     /* rows of a code offset and an offset into the scopes */
	uint64_t scopes, scopes_end; /* chains of a method's index and an offset in its bytecode */
	uint64_t methods;	     /* the Method* of each index, from 1 on */
};

struct scope_method {
	struct hotspot_method *method;
	const char *function;
	const char *file;
};

struct reader {
	const struct hotspot_vm *vm;
	const struct hotspot_blob *blob;
	struct arena *strings;
	struct places places;
	struct cursor scopes;
	struct intmap methods; /* index -> struct scope_method */
	GArray *lines;
};

static struct places find_places(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	const struct vm_struct *header = &blob->header;
	uint64_t pcs_offset = vm_field(vm, header, VM_NMETHOD_PCS_OFFSET);
	struct places places = { 0 };

	if (vm_has(vm, VM_NMETHOD_SCOPES_BEGIN)) {
		places.scopes = vm_field(vm, header, VM_NMETHOD_SCOPES_BEGIN);
		places.scopes_end = places.pcs = blob->address + pcs_offset;
		places.pcs_end =
			blob->address + vm_field(vm, header, VM_NMETHOD_DEPENDENCIES_OFFSET);
		places.methods = blob->address + vm_field(vm, header, VM_NMETHOD_METADATA_OFFSET);
	} else if (vm_has(vm, VM_BLOB_MUTABLE_DATA)) {
		uint64_t data = vm_field(vm, header, VM_NMETHOD_IMMUTABLE_DATA);

		places.pcs = data + pcs_offset;
		places.pcs_end = places.scopes =
			data + vm_field(vm, header, VM_NMETHOD_SCOPES_OFFSET);
		places.scopes_end = data + vm_field(vm, header, VM_NMETHOD_IMMUTABLE_SIZE);
		places.methods = vm_field(vm, header, VM_BLOB_MUTABLE_DATA) +
				 vm_field(vm, header, VM_BLOB_RELOCATION_SIZE);
	}
	return places;
}

static uint8_t *read_table(const struct hotspot_vm *vm, uint64_t start, uint64_t end)
{
	if (start >= end || end - start > TABLE_SIZE_LIMIT)
		return NULL;

	g_autofree uint8_t *table = g_malloc(end - start);

	return vm_read(vm, start, table, end - start) ? g_steal_pointer(&table) : NULL;
}

static struct scope_method *method_at(struct reader *reader, uint32_t index)
{
	struct scope_method *known = intmap_pointer(&reader->methods, index);

	if (known || !index || index > METHOD_INDEX_LIMIT)
		return known;

	uint64_t slot = reader->places.methods + (index - 1) * sizeof(uint64_t);
	struct hotspot_method *method =
		hotspot_method_read(reader->vm, vm_pointer(reader->vm, slot));

	if (!method)
		return NULL;
	known = arena_new(reader->strings, struct scope_method);
	*known = (struct scope_method){ method, arena_string(reader->strings, method->function),
					arena_string(reader->strings, method->file) };
	intmap_claim(&reader->methods, index)->pointer = known;
	return known;
}

/* Adds the chain of scopes that starts at `scope`, for the code from `offset` on. */
static bool add_chain(struct reader *reader, uint32_t offset, uint32_t scope)
{
	for (unsigned depth = 0; scope; depth++) {
		struct cursor cur = reader->scopes;

		cursor_bytes(&cur, scope);
		scope = hotspot_number(reader->vm, &cur);

		struct scope_method *known = method_at(reader, hotspot_number(reader->vm, &cur));
		uint32_t position = hotspot_number(reader->vm, &cur); /* 0 is the method's entry */

		if (cur.overrun || !known || depth == INLINE_DEPTH_LIMIT)
			return false;

		struct code_line line = {
			.offset = offset,
			.line = hotspot_method_line(reader->vm, known->method,
						    MAX(position, 1) - 1),
			.file = known->file,
			.inlined = scope ? known->function : NULL,
		};

		g_array_append_val(reader->lines, line);
	}
	return reader->lines->len < LINE_COUNT_LIMIT;
}

static bool add_rows(struct reader *reader, struct cursor rows)
{
	const struct hotspot_vm *vm = reader->vm;
	struct vm_struct row = { 0 };
	uint32_t start = 0;
	uint32_t last_scope = 0;

	while (cursor_remaining(&rows) >= vm_value(vm, VM_PC_SIZEOF)) {
		cursor_copy(&rows, row.bytes, vm_value(vm, VM_PC_SIZEOF));

		uint64_t end = vm_field(vm, &row, VM_PC_OFFSET);
		uint32_t scope = (uint32_t)vm_field(vm, &row, VM_PC_SCOPE);

		if (!scope || end <= start || end > reader->blob->code_size)
			continue;
		if (scope != last_scope && !add_chain(reader, start, scope))
			return false;
		start = (uint32_t)end;
		last_scope = scope;
	}
	if (start && start < reader->blob->code_size)
		g_array_append_vals(reader->lines, &(struct code_line){ .offset = start }, 1);
	return true;
}

GArray *hotspot_scopes_read(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			    struct arena *strings)
{
	struct places places = find_places(vm, blob);
	g_autofree uint8_t *pcs = read_table(vm, places.pcs, places.pcs_end);
	g_autofree uint8_t *scopes = read_table(vm, places.scopes, places.scopes_end);
	struct reader reader = {
		.vm = vm,
		.blob = blob,
		.strings = strings,
		.places = places,
		.scopes = cursor_over(scopes, places.scopes_end - places.scopes),
		.lines = g_array_new(FALSE, FALSE, sizeof(struct code_line)),
	};

	if (!add_rows(&reader, cursor_over(pcs, places.pcs_end - places.pcs)))
		g_array_set_size(reader.lines, 0);
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&reader.methods, slot));)
		hotspot_method_destroy(((struct scope_method *)slot->pointer)->method);
	intmap_deinit(&reader.methods);
	return reader.lines;
}
