#include "record/scout.h"

enum {
	SEEN_BITS = 14
};

#define EVERY_STEP UINT32_MAX

struct seen {
	uint64_t key;
	uint32_t view;
	uint32_t step;
};

struct scout {
	struct machine *machine;
	struct follower *follower;
	struct mapped_files *files;
	struct archiver *archiver;
	struct dso *kernel;
	uint32_t step;
	struct seen seen[1 << SEEN_BITS];
};

struct scout *scout_create(struct machine *machine, struct follower *follower,
			   struct mapped_files *files, struct archiver *archiver)
{
	struct scout *scout = g_new0(struct scout, 1);

	scout->machine = machine;
	scout->follower = follower;
	scout->files = files;
	scout->archiver = archiver;
	scout->kernel = dso_set_get(&machine->dsos, KERNEL_DSO_PATH, NULL);
	if (archiver)
		archiver_add(archiver, scout->kernel, NULL, NULL);
	return scout;
}

void scout_destroy(struct scout *scout)
{
	g_free(scout);
}

void scout_next_step(struct scout *scout)
{
	scout->step++;
}

static void introduce(struct scout *scout, const struct process *process,
		      const struct mapping *mapping)
{
	g_autoptr(GError) error = NULL;
	scoped(process_view) view = follower_view(scout->follower, process);
	scoped(elf_image) image = mapped_files_open(scout->files, view, mapping, &error);

	mapping->dso->format = error_is(error, ERROR_UNSUPPORTED) ? DSO_PRECOMPILED : DSO_NATIVE;
	if (!scout->archiver)
		return;
	if (error && mapping->dso->format == DSO_NATIVE && !error_is(error, ERROR_DENIED))
		notice(scout->machine->notices, "%s, so the recording has no names from it",
		       error->message);
	archiver_add(scout->archiver, mapping->dso, g_steal_pointer(&image),
		     g_steal_pointer(&view));
}

static int open_nothing(const void *context G_GNUC_UNUSED, const char *path G_GNUC_UNUSED)
{
	return -1;
}

/* The archiver's image belongs to its thread, so the unwinder gets another. */
static struct elf_image *image_to_unwind(void *context, struct process *process,
					 const struct mapping *mapping)
{
	struct scout *scout = context;
	struct dso *dso = mapping->dso;

	if (dso->image_was_tried)
		return dso->image;
	if (dso->format == DSO_UNEXAMINED)
		introduce(scout, process, mapping);

	scoped(process_view) view = follower_view(scout->follower, process);

	dso->image_was_tried = true;
	dso->image = mapped_files_open(scout->files, view, mapping, NULL);
	if (dso->image)
		elf_image_set_root(dso->image,
				   (struct file_root){ view->foreign ? open_nothing : NULL, NULL,
						       view->foreign });
	return dso->image;
}

/* Returns false for generated code, which is not the archiver's. */
static bool archive(struct scout *scout, const struct process *process, uint64_t address,
		    bool with_code)
{
	const struct mapping *mapping = address_space_find(&process->space, address);

	if (!mapping || mapping->anonymous)
		return !mapping;
	if (mapping->dso->format == DSO_UNEXAMINED)
		introduce(scout, process, mapping);
	if (mapping->dso->format == DSO_PRECOMPILED)
		return false;
	if (scout->archiver)
		archiver_want(scout->archiver, mapping->dso, mapping_offset(mapping, address),
			      with_code);
	return true;
}

/* NULL where the address has been dealt with. Otherwise the caller says for how long that holds. */
static struct seen *first_sight(struct scout *scout, const struct process *process,
				uint64_t address, bool is_leaf)
{
	uint64_t key = address * 2 + is_leaf;
	struct seen *seen =
		&scout->seen[hash_u64(key + ((uint64_t)process->view << 48)) >> (64 - SEEN_BITS)];

	if (seen->key == key && seen->view == process->view && seen->step >= scout->step)
		return NULL;
	*seen = (struct seen){ key, process->view, EVERY_STEP };
	return seen;
}

static void scout_address(struct scout *scout, const struct thread *thread, bool in_kernel,
			  uint64_t address, bool is_leaf)
{
	struct process *process = in_kernel ? &scout->machine->kernel : thread->process;
	struct seen *seen = first_sight(scout, process, address, is_leaf);

	if (!seen)
		return;
	if (in_kernel) {
		if (scout->archiver)
			archiver_want(scout->archiver, scout->kernel, address, is_leaf);
		return;
	}
	if (!process->since && !process->ended)
		follower_adopt(scout->follower, process);
	if (!archive(scout, process, address, is_leaf)) {
		seen->step = scout->step;
		follower_sampled(scout->follower, process, is_leaf ? thread->tid : 0, address);
	}
}

/* A tracepoint's fields can point to kernel functions, as call_site does. */
static void scout_fields(struct scout *scout, const struct thread *thread, struct cursor raw)
{
	while (cursor_remaining(&raw) >= sizeof(uint64_t)) {
		uint64_t word = cursor_u64(&raw);

		if (word > INT64_MAX && address_space_find(&scout->machine->kernel.space, word))
			scout_address(scout, thread, true, word, false);
	}
}

void scout_sample(struct scout *scout, const struct perf_sample *sample)
{
	const struct thread *thread = machine_thread(scout->machine, sample->pid, sample->tid);
	uint64_t context = PERF_CONTEXT_USER;

	if (sample->mode == PERF_RECORD_MISC_KERNEL || sample->mode == PERF_RECORD_MISC_USER)
		scout_address(scout, thread, sample->mode == PERF_RECORD_MISC_KERNEL, sample->ip,
			      true);
	follower_thread_sampled(scout->follower, thread);
	scout_fields(scout, thread, sample->raw);
	for (size_t i = 0; i < sample->chain_length; i++) {
		uint64_t entry = sample_chain_entry(sample, i);

		if (entry >= (uint64_t)PERF_CONTEXT_MAX)
			context = entry;
		else if (entry != sample->ip && (context == (uint64_t)PERF_CONTEXT_USER ||
						 context == (uint64_t)PERF_CONTEXT_KERNEL))
			scout_address(scout, thread, context == (uint64_t)PERF_CONTEXT_KERNEL,
				      entry, false);
	}
}

void scout_caller(struct scout *scout, struct process *process, uint64_t address, bool with_code)
{
	struct seen *seen = first_sight(scout, process, address, false);

	if (seen && !archive(scout, process, address, false)) {
		seen->step = scout->step;
		follower_sampled(scout->follower, process, with_code ? process->pid : 0, address);
	}
}

static void scout_method(void *context, struct process *process, uint64_t address)
{
	struct scout *scout = context;
	/* No sample falls on a method's own address, so the mark of a leaf is free for this. */
	struct seen *seen = first_sight(scout, process, address, true);

	if (seen && !address_space_find(&process->space, address)) {
		seen->step = scout->step;
		follower_interpreted(scout->follower, process, address);
	}
}

struct live_access scout_live_access(struct scout *scout)
{
	return (struct live_access){ image_to_unwind, scout_method, scout };
}

void scout_callee(struct scout *scout, struct process *process, uint64_t address)
{
	const struct mapping *mapping = address_space_find(&process->space, address);

	if (mapping && !mapping->anonymous && first_sight(scout, process, address, false))
		archive(scout, process, address, false);
}
