#include "runtime/hotspot/chunks.h"

#include "runtime/hotspot/method.h"

#define CHUNK_LIMIT 64
#define METHOD_LIMIT 256
#define MARK_FORWARDED 3

/* In a chunk, a frame's links count words from where they are stored, or from its frame pointer. */
enum {
	WORD = 8,
	/* From the stack pointer: */
	RETURN_ADDRESS = -1 * WORD,
	FRAME_POINTER = -2 * WORD,
	/* From an interpreter's frame pointer: */
	CALLER_SP = 2 * WORD,
	CALLER_OWN_SP = -1 * WORD,
	METHOD = -3 * WORD,
	LOCALS = -7 * WORD,
	BYTECODE = -8 * WORD,
};

static bool is_method(const struct hotspot_vm *vm, uint64_t address, const char *prefix)
{
	scoped(hotspot_method) method = hotspot_method_read(vm, address);

	return method && g_str_has_prefix(method->function, prefix);
}

static uint64_t find_enter_method(const struct hotspot_vm *vm, uint64_t class)
{
	uint64_t array = vm_fetch(vm, class, VM_CLASS_METHODS);
	uint32_t count = (uint32_t)vm_pointer(vm, array);

	for (uint64_t i = 1; i <= MIN(count, METHOD_LIMIT); i++) {
		uint64_t method = vm_pointer(vm, array + i * WORD);

		if (is_method(vm, method, "jdk.internal.vm.Continuation.enterSpecial("))
			return method;
	}
	return 0;
}

bool chunk_layout_init(struct chunk_layout *layout, const struct hotspot_vm *vm,
		       const struct hotspot_flag flags[FLAG_COUNT])
{
	uint64_t continuation = hotspot_known_class(vm, "jdk/internal/vm/Continuation");
	uint64_t chunk = hotspot_known_class(vm, "jdk/internal/vm/StackChunk");

	*layout = (struct chunk_layout){
		.thread_continuation =
			hotspot_field_offset(vm, vm_fetch(vm, 0, VM_THREAD_CLASS), "cont"),
		.continuation_tail = hotspot_field_offset(vm, continuation, "tail"),
		.continuation_parent = hotspot_field_offset(vm, continuation, "parent"),
		.chunk_parent = hotspot_field_offset(vm, chunk, "parent"),
		.chunk_sp = hotspot_field_offset(vm, chunk, "sp"),
		.chunk_bottom = hotspot_field_offset(vm, chunk, "bottom"),
		/* The frames follow the fields. The low bits of the instance's size are flags. */
		.chunk_words = (uint32_t)vm_fetch(vm, chunk, VM_CLASS_LAYOUT) / WORD * WORD,
		.enter_method = find_enter_method(vm, continuation),
	};
	return hotspot_objects_init(&layout->objects, vm, flags) && vm_has(vm, VM_THREAD_VIRTUAL) &&
	       layout->thread_continuation && layout->continuation_tail &&
	       layout->continuation_parent && layout->chunk_parent && layout->chunk_sp &&
	       layout->chunk_bottom && layout->chunk_words && layout->enter_method;
}

/* Gives 0 for an object that the collector has copied, since the program now changes the copy. */
static uint64_t in_place(const struct chunk_layout *layout, uint64_t object)
{
	return (vm_pointer(layout->objects.vm, object) & MARK_FORWARDED) == MARK_FORWARDED ? 0
											   : object;
}

static uint64_t follow(const struct chunk_layout *layout, uint64_t object, uint32_t field)
{
	return object ? in_place(layout, hotspot_object_of_field(&layout->objects, object + field))
		      : 0;
}

/* The address of the word that a field of a chunk gives the number of. */
static uint64_t place_in(const struct chunk_layout *layout, uint64_t chunk, uint32_t field)
{
	uint32_t index = 0;

	vm_read(layout->objects.vm, chunk + field, &index, sizeof(index));
	return chunk + layout->chunk_words + (uint64_t)index * WORD;
}

bool chunk_top_read(const struct chunk_layout *layout, uint64_t carrier, struct chunk_top *top)
{
	const struct hotspot_objects *objects = &layout->objects;
	const struct hotspot_vm *vm = objects->vm;
	uint64_t thread = in_place(
		layout, hotspot_object_of_handle(objects, vm_fetch(vm, carrier, VM_THREAD_OBJECT)));
	uint64_t mounted =
		hotspot_object_of_handle(objects, vm_fetch(vm, carrier, VM_THREAD_VIRTUAL));
	uint64_t continuation = follow(layout, thread, layout->thread_continuation);

	if (mounted == thread || !continuation ||
	    hotspot_object_of_field(objects, continuation + layout->continuation_parent))
		return false;
	*top = (struct chunk_top){ follow(layout, continuation, layout->continuation_tail) };
	/* A chunk that has been emptied stays in the list until the next frame is thawed. */
	if (top->chunk && place_in(layout, top->chunk, layout->chunk_sp) >=
				  place_in(layout, top->chunk, layout->chunk_bottom))
		top->chunk = follow(layout, top->chunk, layout->chunk_parent);
	if (!top->chunk)
		return false;
	top->sp = place_in(layout, top->chunk, layout->chunk_sp);

	uint64_t bottom = place_in(layout, top->chunk, layout->chunk_bottom);

	return top->sp < bottom && vm_read(vm, top->sp + RETURN_ADDRESS, top->words,
					   MIN(sizeof(top->words), bottom - top->sp));
}

struct chunk_walk {
	const struct hotspot_vm *vm;
	const GPtrArray *surveys;
	GArray *frames;
	uint64_t sp;
	uint64_t own_sp; /* without what an interpreted callee has added for its locals */
	uint64_t bottom;
	uint64_t method; /* of the last frame */
};

static bool read_blob_at(const struct chunk_walk *walk, uint64_t address, struct hotspot_blob *blob)
{
	for (guint i = 0; i < walk->surveys->len; i++) {
		if (heap_survey_read_blob(walk->surveys->pdata[i], address, blob))
			return true;
	}
	return false;
}

static uint64_t follow_link(const struct hotspot_vm *vm, uint64_t base, int offset)
{
	return base + vm_pointer(vm, base + offset) * WORD;
}

static void leave_interpreted(struct chunk_walk *walk, struct frozen_frame *frame)
{
	const struct hotspot_vm *vm = walk->vm;
	uint64_t fp = follow_link(vm, walk->sp + FRAME_POINTER, 0);

	walk->method = frame->function = vm_pointer(vm, fp + METHOD);
	frame->position = vm_pointer(vm, fp + BYTECODE);
	walk->own_sp = follow_link(vm, fp, CALLER_OWN_SP);
	walk->sp =
		follow_link(vm, fp, LOCALS) + WORD >= walk->bottom ? walk->bottom : fp + CALLER_SP;
}

static void leave_compiled(struct chunk_walk *walk, const struct hotspot_blob *blob,
			   struct frozen_frame *frame)
{
	if (blob->frame.deopt_offset &&
	    frame->return_address - blob->code >= blob->frame.deopt_offset)
		frame->return_address =
			vm_pointer(walk->vm, walk->own_sp + blob->frame.original_pc);
	walk->method = blob->identity.method;
	walk->sp = walk->own_sp += blob->frame.size;
	if (walk->sp >= walk->bottom + FRAME_POINTER)
		walk->sp = walk->bottom;
}

static bool add_frame(struct chunk_walk *walk)
{
	struct frozen_frame frame = { vm_pointer(walk->vm, walk->sp + RETURN_ADDRESS) };
	struct hotspot_blob blob;
	uint64_t sp = walk->sp;

	if (walk->frames->len == MOST_UNWOUND || !read_blob_at(walk, frame.return_address, &blob))
		return false;
	if (blob.frame.kind == HOTSPOT_FRAME_INTERPRETER)
		leave_interpreted(walk, &frame);
	else if (blob.frame.kind == HOTSPOT_FRAME_COMPILED)
		leave_compiled(walk, &blob, &frame);
	g_array_append_val(walk->frames, frame);
	return walk->sp > sp && frame.return_address - blob.code < blob.code_size;
}

GArray *chunk_frames_read(const struct chunk_layout *layout, const struct chunk_top *top,
			  const GPtrArray *surveys)
{
	const struct hotspot_vm *vm = layout->objects.vm;
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct frozen_frame));
	struct chunk_walk walk = { vm, surveys, frames };
	struct hotspot_blob entry;
	uint64_t chunk = top->chunk;

	for (unsigned i = 0; chunk && i < CHUNK_LIMIT; i++) {
		walk.sp = walk.own_sp = place_in(layout, chunk, layout->chunk_sp);
		walk.bottom = place_in(layout, chunk, layout->chunk_bottom);
		while (walk.sp < walk.bottom) {
			if (!add_frame(&walk))
				return NULL;
		}
		chunk = follow(layout, chunk, layout->chunk_parent);
	}
	if (!is_method(vm, walk.method, "jdk.internal.vm.Continuation.enter(") ||
	    !read_blob_at(&walk, vm_fetch(vm, layout->enter_method, VM_METHOD_CODE), &entry))
		return NULL;
	/* Its true return address is kept in a variable that the JVM's tables do not describe. */
	g_array_append_vals(frames, &(struct frozen_frame){ entry.code + 1 }, 1);
	return g_steal_pointer(&frames);
}
