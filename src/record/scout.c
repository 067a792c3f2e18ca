#include "record/scout.h"

#include "base/files.h"

#include <elf.h>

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
	struct archiver *archiver;
	struct dso *kernel;
	uint32_t step;
	struct seen seen[1 << SEEN_BITS];
};

struct scout *scout_create(struct machine *machine, struct follower *follower,
			   struct archiver *archiver)
{
	struct scout *scout = g_new0(struct scout, 1);

	scout->machine = machine;
	scout->follower = follower;
	scout->archiver = archiver;
	scout->kernel = dso_set_get(&machine->dsos, KERNEL_DSO_PATH, NULL);
	if (archiver)
		archiver_add(archiver, scout->kernel, -1);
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

static int open_mapped_file(const struct scout *scout, const struct process *process,
			    const struct dso *dso)
{
	const struct process_view *view = follower_view(scout->follower, process);
	scoped(process_view) own = view ? NULL : process_view_create(process->pid, NULL);

	if (!view && !own)
		own = process_view_guess(process->pid, NULL);
	return process_view_open_binary(view ? view : own, dso->path, NULL);
}

static void introduce(struct scout *scout, const struct process *process, struct dso *dso)
{
	int fd = dso->kind == DSO_FILE ? open_mapped_file(scout, process, dso) : -1;
	char magic[SELFMAG];

	dso->format = DSO_NATIVE;
	if (fd >= 0 && read_at(fd, magic, SELFMAG, 0) == SELFMAG &&
	    memcmp(magic, ELFMAG, SELFMAG) != 0) {
		dso->format = DSO_PRECOMPILED;
		fd_close(&fd);
	}
	if (scout->archiver)
		archiver_add(scout->archiver, dso, fd);
	else
		fd_close(&fd);
}

/* Returns false for generated code, which is not the archiver's. */
static bool archive(struct scout *scout, const struct process *process, uint64_t address,
		    bool with_code)
{
	const struct mapping *mapping = address_space_find(&process->space, address);

	if (!mapping || mapping->anonymous)
		return !mapping;
	/* A 32-bit process has a vdso of its own, which is not the one that we can read. */
	if (mapping->dso->kind == DSO_VDSO && sizeof(long) > 4 && mapping->end <= UINT32_MAX)
		return true;
	if (mapping->dso->format == DSO_UNEXAMINED)
		introduce(scout, process, mapping->dso);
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
		follower_sampled(scout->follower, thread, address, is_leaf);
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

void scout_callee(struct scout *scout, struct process *process, uint64_t address)
{
	const struct mapping *mapping = address_space_find(&process->space, address);

	if (mapping && !mapping->anonymous && first_sight(scout, process, address, false))
		archive(scout, process, address, false);
}
