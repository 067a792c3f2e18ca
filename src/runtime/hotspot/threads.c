#include "runtime/hotspot/threads.h"

#define THREAD_LIMIT 100000

/* Gives NULL unless two reads agree, since the collector may move the objects during one. */
static char *read_name(const struct hotspot_threads *threads, uint64_t thread)
{
	const struct hotspot_objects *objects = &threads->objects;
	/* Before JDK 16 the field holds the reference itself. */
	uint64_t handle = objects->vm->major_version < 16
				  ? thread + vm_value(objects->vm, VM_THREAD_OBJECT)
				  : vm_fetch(objects->vm, thread, VM_THREAD_OBJECT);
	char *names[2];

	for (int i = 0; i < 2; i++) {
		vm_refresh(objects->vm);

		uint64_t field = hotspot_object_of_handle(objects, handle) + threads->name_offset;

		names[i] = hotspot_string_read(objects, hotspot_object_of_field(objects, field));
	}
	if (g_strcmp0(names[0], names[1]) != 0)
		g_clear_pointer(&names[0], g_free);
	g_free(names[1]);
	return names[0];
}

static const struct cut_thread *find_asked(const struct jit_poll *poll, uint64_t tid)
{
	for (size_t i = 0; i < poll->thread_count; i++) {
		if ((uint64_t)poll->threads[i].own_tid == tid)
			return &poll->threads[i];
	}
	return NULL;
}

void hotspot_threads_visit(const struct hotspot_vm *vm, thread_visitor *visit, void *context)
{
	if (vm_has(vm, VM_THREAD_NEXT)) {
		uint64_t thread = vm_fetch(vm, 0, VM_FIRST_THREAD);

		for (unsigned i = 0; thread && i < THREAD_LIMIT && visit(context, vm, thread); i++)
			thread = vm_fetch(vm, thread, VM_THREAD_NEXT);
		return;
	}

	uint64_t list = vm_fetch(vm, 0, VM_THREAD_LIST);
	uint64_t count = MIN(vm_fetch(vm, list, VM_THREAD_LIST_LENGTH), THREAD_LIMIT);
	g_autofree uint64_t *all = g_new(uint64_t, count);

	if (!vm_read(vm, vm_fetch(vm, list, VM_THREAD_LIST_DATA), all, count * sizeof(*all)))
		return;
	while (count && !vm_is_cut_off(vm) && visit(context, vm, all[count - 1]))
		count--;
}

struct naming_round {
	const struct hotspot_threads *threads;
	const struct jit_poll *poll;
	size_t missing;
};

static bool answer(void *context, const struct hotspot_vm *vm, uint64_t thread)
{
	struct naming_round *round = context;
	uint64_t native = vm_fetch(vm, thread, VM_THREAD_NATIVE);
	const struct cut_thread *asked =
		find_asked(round->poll, vm_fetch(vm, native, VM_NATIVE_THREAD_ID));
	g_autofree char *name = asked ? read_name(round->threads, thread) : NULL;

	if (name)
		round->poll->thread_named(round->poll->context, asked, name);
	round->missing -= asked != NULL;
	return round->missing;
}

void hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm,
			  const struct hotspot_flag flags[FLAG_COUNT], const struct jit_poll *poll)
{
	if (!threads->name_offset && hotspot_objects_init(&threads->objects, vm, flags))
		threads->name_offset =
			hotspot_field_offset(vm, vm_fetch(vm, 0, VM_THREAD_CLASS), "name");
	if (threads->name_offset)
		hotspot_threads_visit(vm, answer,
				      &(struct naming_round){ threads, poll, poll->thread_count });
}
