#include "runtime/hotspot/gaps.h"

#define FEWEST_MISREADINGS 5

/* A feature needs one of the two items in each of its rows. They are equal where there is no
 * choice. */
static const struct need {
	const char *feature;
	enum vm_item item, alternative;
} needs[] = {
	{ "lines and inlined methods", VM_NMETHOD_SCOPES_OFFSET, VM_NMETHOD_SCOPES_BEGIN },
	{ "lines and inlined methods", VM_NMETHOD_IMMUTABLE_DATA, VM_NMETHOD_DEPENDENCIES_OFFSET },
	{ "lines and inlined methods", VM_NMETHOD_IMMUTABLE_SIZE, VM_NMETHOD_DEPENDENCIES_OFFSET },
	{ "lines and inlined methods", VM_BLOB_MUTABLE_DATA, VM_NMETHOD_METADATA_OFFSET },
	{ "exact lines", VM_BLOB_OOP_MAPS, VM_BLOB_OOP_MAPS },
	{ "exact lines", VM_OOP_MAP_COUNT, VM_OOP_MAP_COUNT },
	{ "exact lines", VM_FLAGS, VM_FLAGS },
	{ "the names of source files", VM_POOL_SOURCE_FILE, VM_CLASS_SOURCE_FILE },
	{ "the names of stubs", VM_CALL_STUB_RETURN, VM_CALL_STUB_RETURN },
	{ "some callers", VM_NMETHOD_ENTRY_OFFSET, VM_NMETHOD_ENTRY },
	{ "some callers", VM_NMETHOD_DEOPT_OFFSET, VM_NMETHOD_DEOPT_HANDLER },
	{ "some callers", VM_NMETHOD_ORIGINAL_PC, VM_NMETHOD_ORIGINAL_PC },
	{ "some callers", VM_CODELETS, VM_CODELETS },
	{ "the full names of threads", VM_THREAD_LIST, VM_FIRST_THREAD },
	{ "the full names of threads", VM_THREAD_CLASS, VM_THREAD_CLASS },
	{ "the full names of threads", VM_CLASS_FIELD_STREAM, VM_CLASS_FIELDS },
	{ "the full names of threads", VM_OOP_BASE, VM_OOP_BASE },
};

void hotspot_gap_tell(const struct hotspot_vm *vm, const struct jit_target *target,
		      const char *feature, const char *reason)
{
	g_autofree char *topic = g_strconcat("hotspot: ", feature, NULL);

	notice_once(
		target->notices, topic,
		"the JVM in process %d (JDK %u) has a layout that is not understood, so %s will be missing: %s",
		target->handle->pid, vm->major_version, feature, reason);
}

void hotspot_gaps_tell(const struct hotspot_vm *vm, const struct jit_target *target)
{
	for (const struct need *need = needs; need < needs + G_N_ELEMENTS(needs); need++) {
		if (vm_has(vm, need->item) || vm_has(vm, need->alternative))
			continue;

		g_autofree char *reason =
			g_strconcat("it does not describe ", vm_item_name(need->item), NULL);

		hotspot_gap_tell(vm, target, need->feature, reason);
	}
}

/* A single failure is no sign of anything: the method's class may just have been unloaded. */
static bool mostly_fails(struct reading_tally tally)
{
	return tally.misread >= FEWEST_MISREADINGS && tally.misread > tally.understood;
}

void hotspot_misreadings_tell(const struct hotspot_vm *vm, const struct survey_shared *shared,
			      const struct jit_target *target)
{
	if (mostly_fails(shared->names))
		hotspot_gap_tell(vm, target, "the names of methods",
				 "its compiled code leads to none");
	if (mostly_fails(shared->lines))
		hotspot_gap_tell(vm, target, "lines and inlined methods",
				 "their tables make no sense");
	if (stub_list_is_missing(&shared->stub_list))
		hotspot_gap_tell(vm, target, "the names of stubs", "their list was not found");
}
