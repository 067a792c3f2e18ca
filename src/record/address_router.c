#include "record/address_router.h"

#include "perfdata/chain.h"

enum {
	SEEN_BITS = 14
};

#define EVERY_STEP UINT32_MAX

struct seen {
	uint64_t key;
	uint32_t revision;
	uint32_t step;
};

struct address_router {
	struct machine *machine;
	struct jit_capture *jit_capture;
	struct mapped_files *files;
	struct native_capture *native_capture;
	struct dso *kernel;
	uint32_t step;
	uint64_t time; /* of the sample that is being routed */
	struct seen seen[1 << SEEN_BITS];
};

struct address_router *address_router_create(struct machine *machine,
					     struct jit_capture *jit_capture,
					     struct mapped_files *files,
					     struct native_capture *native_capture)
{
	struct address_router *router = g_new0(struct address_router, 1);

	router->machine = machine;
	router->jit_capture = jit_capture;
	router->files = files;
	router->native_capture = native_capture;
	router->kernel = dso_set_get(&machine->dsos, KERNEL_DSO_PATH, NULL);
	if (native_capture)
		native_capture_add(native_capture, router->kernel, NULL, NULL);
	return router;
}

void address_router_destroy(struct address_router *router)
{
	g_free(router);
}

void address_router_next_step(struct address_router *router)
{
	router->step++;
}

static uint64_t end_of_segments(const struct elf_image *image)
{
	size_t count;
	const struct elf_segment *segments = elf_image_segments(image, &count);
	uint64_t end = 0;

	for (size_t i = 0; i < count; i++)
		end = MAX(end, segments[i].offset + segments[i].size);
	return end;
}

static void introduce(struct address_router *router, const struct process *process,
		      const struct mapping *mapping)
{
	g_autoptr(GError) error = NULL;
	scoped(process_handle) handle = jit_capture_handle(router->jit_capture, process);
	scoped(elf_image) image = mapped_files_open(router->files, handle, mapping, &error);

	mapping->dso->format = error_is(error, ERROR_UNSUPPORTED) ? DSO_PRECOMPILED : DSO_NATIVE;
	mapping->dso->elf_end = image ? end_of_segments(image) : 0;
	if (!router->native_capture)
		return;
	if (error && mapping->dso->format == DSO_NATIVE && !error_is(error, ERROR_DENIED))
		notice(router->machine->notices, "%s, so the recording has no names from it",
		       error->message);
	native_capture_add(router->native_capture, mapping->dso, g_steal_pointer(&image),
			   g_steal_pointer(&handle));
}

/* The native capture's image belongs to its thread, so the unwinder gets another. */
static struct elf_image *image_to_unwind(void *context, struct process *process,
					 const struct mapping *mapping)
{
	struct address_router *router = context;
	struct dso *dso = mapping->dso;

	if (dso->image_was_tried)
		return dso->image;
	if (dso->format == DSO_UNEXAMINED)
		introduce(router, process, mapping);

	scoped(process_handle) handle = jit_capture_handle(router->jit_capture, process);

	dso->image_was_tried = true;
	dso->image = mapped_files_open(router->files, handle, mapping, NULL);
	if (dso->image)
		elf_image_set_root(dso->image,
				   handle->foreign ? unreachable_root : (struct file_root){ 0 });
	return dso->image;
}

/* Returns false for generated code, which is not the native capture's. */
static bool archive(struct address_router *router, const struct process *process, uint64_t address,
		    bool with_code)
{
	const struct mapping *mapping = address_space_find(&process->space, address);

	if (!mapping || mapping->anonymous)
		return !mapping;
	if (mapping->dso->format == DSO_UNEXAMINED)
		introduce(router, process, mapping);
	if (dso_may_be_precompiled(mapping->dso, mapping_offset(mapping, address)))
		return false;
	if (router->native_capture)
		native_capture_want(router->native_capture, mapping->dso,
				    mapping_offset(mapping, address), with_code);
	return true;
}

/*
 * Gives NULL where the address has been routed already. Otherwise it now counts as routed for good,
 * unless the caller sets `step` in the result so that it is routed again in the next step.
 */
static struct seen *first_sight(struct address_router *router, const struct process *process,
				uint64_t address, bool is_leaf)
{
	uint64_t key = address * 2 + is_leaf;
	struct seen *seen =
		&router->seen[hash_u64(key + ((uint64_t)process->space_revision << 48)) >>
			      (64 - SEEN_BITS)];

	if (seen->key == key && seen->revision == process->space_revision &&
	    seen->step >= router->step)
		return NULL;
	*seen = (struct seen){ key, process->space_revision, EVERY_STEP };
	return seen;
}

static void route_address(struct address_router *router, const struct thread *thread,
			  bool in_kernel, uint64_t address, bool is_leaf)
{
	struct process *process = in_kernel ? &router->machine->kernel : thread->process;
	struct seen *seen = first_sight(router, process, address, is_leaf);

	if (!seen)
		return;
	if (in_kernel) {
		if (router->native_capture)
			native_capture_want(router->native_capture, router->kernel, address,
					    is_leaf);
		return;
	}
	if (!process->since && !process->ended)
		jit_capture_adopt(router->jit_capture, process);
	if (!archive(router, process, address, is_leaf)) {
		seen->step = router->step;
		jit_capture_sampled(router->jit_capture, process, is_leaf ? thread->tid : 0,
				    address, router->time);
	}
}

/* A tracepoint's fields can point to kernel functions, as call_site does. */
static void route_fields(struct address_router *router, const struct thread *thread,
			 struct cursor raw)
{
	while (cursor_remaining(&raw) >= sizeof(uint64_t)) {
		uint64_t word = cursor_u64(&raw);

		if (word > INT64_MAX && address_space_find(&router->machine->kernel.space, word))
			route_address(router, thread, true, word, false);
	}
}

void address_router_sample(struct address_router *router, const struct perf_sample *sample)
{
	const struct thread *thread = machine_thread(router->machine, sample->pid, sample->tid);
	uint64_t context = PERF_CONTEXT_USER;

	router->time = sample->time;
	jit_capture_thread_sampled(router->jit_capture, thread, sample->time);
	if (sample->mode == PERF_RECORD_MISC_KERNEL || sample->mode == PERF_RECORD_MISC_USER)
		route_address(router, thread, sample->mode == PERF_RECORD_MISC_KERNEL, sample->ip,
			      true);
	route_fields(router, thread, sample->raw);

	/* With a copy, the unwinder decides which of the entries in user space are callers. */
	size_t length = sample_has_stack_copy(sample) ? sample_kernel_chain_length(sample)
						      : sample->chain_length;

	for (size_t i = 0; i < length; i++) {
		uint64_t entry = sample_chain_entry(sample, i);

		if (entry >= (uint64_t)PERF_CONTEXT_MAX)
			context = entry;
		else if (entry != sample->ip && (context == (uint64_t)PERF_CONTEXT_USER ||
						 context == (uint64_t)PERF_CONTEXT_KERNEL))
			route_address(router, thread, context == (uint64_t)PERF_CONTEXT_KERNEL,
				      entry, false);
	}
}

void address_router_caller(struct address_router *router, struct process *process, uint64_t address,
			   uint64_t time, bool with_code)
{
	struct seen *seen = first_sight(router, process, address, false);

	if (seen && !archive(router, process, address, false)) {
		seen->step = router->step;
		jit_capture_sampled(router->jit_capture, process, with_code ? process->pid : 0,
				    address, time);
	}
}

static void route_function(void *context, struct process *process, uint64_t identity)
{
	struct address_router *router = context;
	/*
	 * A function's identity is never the address of code, so it can share the keys of leaves.
	 */
	struct seen *seen = first_sight(router, process, identity, true);

	if (seen && !address_space_find(&process->space, identity)) {
		seen->step = router->step;
		jit_capture_interpreted(router->jit_capture, process, identity);
	}
}

static struct remote_reader *reader_to_unwind(void *context, struct process *process)
{
	const struct address_router *router = context;

	return jit_capture_unwinder_reader(router->jit_capture, process);
}

static struct frozen_callers frozen_callers(void *context, struct process *process, uint64_t fp,
					    uint64_t time)
{
	const struct address_router *router = context;

	return jit_capture_frozen(router->jit_capture, process, fp, time);
}

struct running_access address_router_access(struct address_router *router)
{
	return (struct running_access){ image_to_unwind, route_function, reader_to_unwind,
					frozen_callers, router };
}

void address_router_callee(struct address_router *router, struct process *process, uint64_t address)
{
	const struct mapping *mapping = address_space_find(&process->space, address);

	if (mapping && !mapping->anonymous && first_sight(router, process, address, false))
		archive(router, process, address, false);
}
