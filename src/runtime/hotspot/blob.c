#include "runtime/hotspot/blob.h"

#include <string.h>

#define STATE_IN_USE 0
#define FRAME_WORDS_LIMIT (1 << 20)

static bool is_osr(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	return (int64_t)vm_field(vm, &blob->header, VM_NMETHOD_ENTRY_BCI) >= 0;
}

static enum code_tier tier_of_level(uint64_t level, bool osr)
{
	switch (level) {
	case 0: /* the wrapper of a native method */
		return TIER_STUB;
	case 1:
		return osr ? TIER_C1_OSR : TIER_C1;
	case 2:
	case 3:
		return osr ? TIER_C1_PROFILED_OSR : TIER_C1_PROFILED;
	case 4:
		return osr ? TIER_C2_OSR : TIER_C2;
	default:
		return TIER_UNKNOWN;
	}
}

static uint64_t entry_offset(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	if (is_osr(vm, blob))
		return vm_field(vm, &blob->header, VM_NMETHOD_OSR_ENTRY) - blob->code;
	if (vm_has(vm, VM_NMETHOD_ENTRY))
		return vm_field(vm, &blob->header, VM_NMETHOD_ENTRY) - blob->code;
	return vm_field(vm, &blob->header, VM_NMETHOD_ENTRY_OFFSET);
}

/* Gives 0 for an address that is not in the blob's code. */
static uint32_t offset_in_code(const struct hotspot_blob *blob, uint64_t address)
{
	return address - blob->code < blob->code_size ? (uint32_t)(address - blob->code) : 0;
}

static void find_handlers(const struct hotspot_vm *vm, struct hotspot_blob *blob)
{
	const struct vm_struct *header = &blob->header;
	uint64_t original_pc = vm_field(vm, header, VM_NMETHOD_ORIGINAL_PC);
	uint64_t deopt = vm_has(vm, VM_NMETHOD_DEOPT_HANDLER)
				 ? vm_field(vm, header, VM_NMETHOD_DEOPT_HANDLER)
				 : blob->address + vm_field(vm, header, VM_NMETHOD_DEOPT_OFFSET);

	blob->frame.handlers_offset = offset_in_code(
		blob, blob->address + vm_field(vm, header, VM_NMETHOD_EXCEPTION_OFFSET));
	if (vm_has(vm, VM_NMETHOD_ORIGINAL_PC) && original_pc < INT32_MAX) {
		blob->frame.deopt_offset = offset_in_code(blob, deopt);
		blob->frame.original_pc = (uint32_t)original_pc;
	}
}

static enum blob_state parse_method(const struct hotspot_vm *vm, struct hotspot_blob *blob)
{
	int64_t state = (int64_t)vm_field(vm, &blob->header, VM_NMETHOD_STATE);
	/* The last state in which a method may still have activations. */
	int64_t not_entrant = vm->major_version == 8 ? 1 : 2;
	uint64_t entry = entry_offset(vm, blob);

	blob->identity.method = vm_field(vm, &blob->header, VM_NMETHOD_METHOD);
	blob->identity.compile_id = vm_field(vm, &blob->header, VM_NMETHOD_ID);
	blob->identity.level = vm_field(vm, &blob->header, VM_NMETHOD_LEVEL);
	blob->tier = tier_of_level(blob->identity.level, is_osr(vm, blob));
	blob->frame.kind = HOTSPOT_FRAME_COMPILED;
	blob->frame.entry_offset = (uint32_t)entry;
	if (blob->tier != TIER_STUB)
		find_handlers(vm, blob);
	if (state < STATE_IN_USE || blob->tier == TIER_UNKNOWN || entry >= blob->code_size)
		return BLOB_UNFINISHED;
	return state > not_entrant || !blob->identity.method ? BLOB_NO_CODE : BLOB_READY;
}

/* The first row whose text is a part of a blob's name describes it. Any other is a called stub. */
static const struct stub_sort {
	const char *text;
	enum hotspot_frame_kind kind;
	enum blob_contents contents;
} stub_sorts[] = {
	{ "Interpreter", HOTSPOT_FRAME_INTERPRETER },
	{ "StubRoutines (continuation", HOTSPOT_FRAME_THAW, BLOB_LISTED_STUBS },
	{ "StubRoutines", HOTSPOT_FRAME_STUB, BLOB_LISTED_STUBS },
	{ "MethodHandles adapters", HOTSPOT_FRAME_STUB, BLOB_LISTED_STUBS },
	{ "I2C/C2I adapters", HOTSPOT_FRAME_STUB, BLOB_ADAPTERS },
	{ "vtable chunks", HOTSPOT_FRAME_NONE, BLOB_DISPATCH_STUBS },
	{ "InlineCacheBuffer", HOTSPOT_FRAME_NONE },
	{ "native signature handlers", HOTSPOT_FRAME_NONE },
	{ "DeoptimizationBlob", HOTSPOT_FRAME_DEOPTIMIZER },
	{ "UncommonTrapBlob", HOTSPOT_FRAME_DEOPTIMIZER },
	{ "SafepointBlob", HOTSPOT_FRAME_JUMPED_TO },
	{ "ExceptionBlob", HOTSPOT_FRAME_JUMPED_TO },
	{ "forward_exception Runtime1", HOTSPOT_FRAME_JUMPED_TO },
	{ "C1 Runtime forward_exception", HOTSPOT_FRAME_JUMPED_TO },
	{ "", HOTSPOT_FRAME_CALLED },
};

static enum blob_state parse_stub(const struct hotspot_vm *vm, struct hotspot_blob *blob,
				  const char *name)
{
	const struct stub_sort *sort = stub_sorts;

	while (!strstr(name, sort->text))
		sort++;
	blob->tier = sort->kind == HOTSPOT_FRAME_INTERPRETER ? TIER_INTERPRETED : TIER_STUB;
	blob->frame.kind = sort->kind;
	blob->contents = sort->contents;
	if (sort->kind == HOTSPOT_FRAME_INTERPRETER) {
		blob->frame.jdk_version = vm->major_version;
		blob->frame.codelets_start = sizeof(blob->frame);
	}
	if (g_str_has_prefix(name, "Compile::") || strstr(name, "temporary CodeBuffer"))
		return BLOB_NO_CODE;
	return BLOB_READY;
}

enum blob_state hotspot_blob_parse(const struct hotspot_vm *vm, struct hotspot_blob *blob,
				   uint64_t room, const char *name)
{
	const struct vm_struct *header = &blob->header;
	uint64_t size = vm_field(vm, header, VM_BLOB_SIZE);
	uint64_t end = vm_field(vm, header, VM_BLOB_DATA_OFFSET);
	uint64_t start = vm_has(vm, VM_BLOB_CODE_BEGIN)
				 ? vm_field(vm, header, VM_BLOB_CODE_BEGIN) - blob->address
				 : vm_field(vm, header, VM_BLOB_CODE_OFFSET);
	uint64_t frame_words = vm_field(vm, header, VM_BLOB_FRAME_SIZE);

	if (!name || !*name || start >= end || end > size || size > MIN(room, INT32_MAX))
		return BLOB_UNFINISHED;
	blob->identity = (struct blob_identity){ vm_field(vm, header, VM_BLOB_NAME), size };
	blob->contents = BLOB_ONE_BODY;
	blob->code = blob->address + start;
	blob->code_size = (uint32_t)(end - start);
	blob->frame = (struct hotspot_frame){
		.size = frame_words < FRAME_WORDS_LIMIT ? frame_words * sizeof(uint64_t) : 0,
		.complete_offset = (int32_t)vm_field(vm, header, VM_BLOB_FRAME_COMPLETE),
	};
	if (strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0)
		return parse_method(vm, blob);
	return parse_stub(vm, blob, name);
}

bool hotspot_blob_is_installed(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	return !blob->identity.method || is_osr(vm, blob) ||
	       vm_field(vm, &blob->header, VM_NMETHOD_STATE) != STATE_IN_USE ||
	       vm_fetch(vm, blob->identity.method, VM_METHOD_CODE) == blob->address;
}
