/* A libjvm.so whose table of types has a single row, which bears the name of a variable. */
#include <stddef.h>
#include <stdint.h>

struct type {
	const char *name;
	uint64_t size;
};

static const struct type types[] = { { "Abstract_VM_Version._vm_major_version", 1024 }, { NULL } };

const void *gHotSpotVMTypes = types;
const void *gHotSpotVMStructs = &types[1];
uint64_t gHotSpotVMTypeEntryArrayStride = sizeof(struct type);
uint64_t gHotSpotVMTypeEntryTypeNameOffset = offsetof(struct type, name);
uint64_t gHotSpotVMTypeEntrySizeOffset = offsetof(struct type, size);
