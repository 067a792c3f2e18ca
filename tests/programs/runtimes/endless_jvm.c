/* A libjvm.so with sound tables, whose code cache is a run of 250 million free blocks. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEAP_SIZE (UINT64_C(4) << 30)
#define PIECE_SIZE (1 << 20)

struct row {
	const char *type, *field, *field_type;
	uint64_t number; /* a field's offset or a type's size */
	const void *address;
};

struct block {
	uint64_t length, used;
};

struct space {
	char *low, *high, *limit;
};

static struct heap {
	struct space memory, segment_map;
	uint64_t segment_shift;
} heap, *heap_list[] = { &heap };

static struct array {
	uint64_t length;
	struct heap **data;
} array = { 1, heap_list }, *heaps = &array;

static const uint64_t version = 17;

static const struct row types[] = {
	{ "CodeHeap", .number = sizeof(heap) },
	{ "HeapBlock", .number = sizeof(struct block) },
	{ "nmethod", .number = 8 },
	{ "PcDesc", .number = 8 },
	{ "ConstMethod", .number = 8 },
	{ "ConstantPool", .number = 8 },
	{ NULL },
};

static const struct row fields[] = {
	{ "Abstract_VM_Version", "_vm_major_version", .address = &version },
	{ "CodeCache", "_heaps", .address = &heaps },
	{ "CodeCache", "_low_bound", .address = &heap.memory.low },
	{ "GrowableArray<int>", "_data", .number = offsetof(struct array, data) },
	{ "CodeHeap", "_segmap", .number = offsetof(struct heap, segment_map) },
	{ "CodeHeap", "_log2_segment_size", .number = offsetof(struct heap, segment_shift) },
	{ "VirtualSpace", "_high", .number = offsetof(struct space, high) },
	{ "VirtualSpace", "_high_boundary", .number = offsetof(struct space, limit) },
	{ "HeapBlock::Header", "_used", .number = offsetof(struct block, used) },
	/* The rest are at offset 0, or never read. */
	{ "GrowableArrayBase", "_len" },
	{ "CodeHeap", "_memory" },
	{ "VirtualSpace", "_low" },
	{ "HeapBlock::Header", "_length" },
	{ "CodeBlob", "_name" },
	{ "CodeBlob", "_size" },
	{ "CodeBlob", "_frame_size" },
	{ "CodeBlob", "_frame_complete_offset" },
	{ "CodeBlob", "_data_offset" },
	{ "CodeBlob", "_code_offset" },
	{ "nmethod", "_method" },
	{ "nmethod", "_state" },
	{ "nmethod", "_compile_id" },
	{ "nmethod", "_comp_level" },
	{ "nmethod", "_entry_bci" },
	{ "nmethod", "_osr_entry_point" },
	{ "nmethod", "_scopes_pcs_offset" },
	{ "PcDesc", "_pc_offset" },
	{ "PcDesc", "_scope_decode_offset" },
	{ "Method", "_constMethod" },
	{ "Method", "_code" },
	{ "ConstMethod", "_constants" },
	{ "ConstMethod", "_flags" },
	{ "ConstMethod", "_code_size" },
	{ "ConstMethod", "_name_index" },
	{ "ConstMethod", "_signature_index" },
	{ "ConstantPool", "_pool_holder" },
	{ "ConstantPool", "_length" },
	{ "Klass", "_name" },
	{ "Symbol", "_length" },
	{ "Symbol", "_body[0]" },
	{ NULL },
};

const void *gHotSpotVMTypes = types, *gHotSpotVMStructs = fields;
uint64_t gHotSpotVMTypeEntryArrayStride = sizeof(struct row);
uint64_t gHotSpotVMTypeEntrySizeOffset = offsetof(struct row, number);
uint64_t gHotSpotVMStructEntryArrayStride = sizeof(struct row);
uint64_t gHotSpotVMStructEntryFieldNameOffset = offsetof(struct row, field);
uint64_t gHotSpotVMStructEntryTypeStringOffset = offsetof(struct row, field_type);
uint64_t gHotSpotVMStructEntryOffsetOffset = offsetof(struct row, number);
uint64_t gHotSpotVMStructEntryAddressOffset = offsetof(struct row, address);

static char *reserve(void)
{
	return mmap(NULL, HEAP_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* One piece of memory is mapped over and over, so the heap costs a megabyte. */
__attribute__((constructor)) static void make_heap(void)
{
	static struct block blocks[PIECE_SIZE / sizeof(struct block)];
	int piece = memfd_create("piece", 0);
	char *start = reserve();

	for (size_t i = 0; i < PIECE_SIZE / sizeof(struct block); i++)
		blocks[i].length = 1;
	blocks[0] = (struct block){ 2, 1 };
	if (write(piece, blocks, PIECE_SIZE) != PIECE_SIZE)
		exit(1);
	for (char *at = start; at < start + HEAP_SIZE; at += PIECE_SIZE) {
		if (mmap(at, PIECE_SIZE, PROT_READ, MAP_SHARED | MAP_FIXED, piece, 0) != at)
			exit(1);
	}
	heap = (struct heap){ { start, start + HEAP_SIZE, start + HEAP_SIZE }, { reserve() }, 4 };
}
