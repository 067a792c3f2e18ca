#include "record/jit_capture.h"

#include "base/clock.h"
#include "machine/dead_code.h"
#include "machine/notes.h"
#include "process/status.h"
#include "record/copier.h"
#include "record/thread_names.h"
#include "runtime/jitdump/jitdump.h"
#include "runtime/watch.h"

#include <sys/mman.h>

enum {
	LARGEST_NOTE = 1 << 20,
	/* Among many processes with generated code, those that do not run are polled less often. */
	FEW_PROCESSES = 16,
	IDLE_POLL_STEPS = 25,
	MOST_ANCESTORS = 16,
};

struct followed {
	struct jit_capture *capture;
	struct process *process;
	struct jit_watch *watch;
	struct process_handle *handle; /* belongs to the watch */
	struct copier *copier;
	struct thread_names *thread_names;
	GArray *sampled;
	GArray *leaves;
	GArray *methods;
	pid_t last_tid;
};

struct jit_capture {
	struct jit_capture_setup setup;
	GPtrArray *all;
	struct intmap by_process;
	struct intmap launched; /* the pids of the workload and its descendants */
	GByteArray *note;	/* entries for the process whose turn it is */
	size_t empty_note_size;
	uint64_t clock_offset;	   /* from CLOCK_MONOTONIC to the samples' clock */
	uint64_t namespace_offset; /* of our view of the samples' clock */
	unsigned steps;
	unsigned active_count;
	bool any_was_active;
};

static void measure_clock(struct jit_capture *capture)
{
	clockid_t clock = capture->setup.clock;

	capture->clock_offset = (clock == CLOCK_MONOTONIC ? 0 : clock_read(clock) - clock_now()) -
				capture->namespace_offset;
}

static void free_followed(void *item)
{
	struct followed *followed = item;

	intmap_remove(&followed->capture->by_process, (uintptr_t)followed->process);
	jit_watch_destroy(followed->watch);
	copier_destroy(followed->copier);
	thread_names_destroy(followed->thread_names);
	g_array_unref(followed->sampled);
	g_array_unref(followed->leaves);
	g_array_unref(followed->methods);
	g_free(followed);
}

struct jit_capture *jit_capture_create(const struct jit_capture_setup *setup)
{
	struct jit_capture *capture = g_new0(struct jit_capture, 1);

	capture->setup = *setup;
	capture->all = g_ptr_array_new_with_free_func(free_followed);
	capture->note = g_byte_array_new();
	if (setup->launch)
		intmap_claim(&capture->launched, (uint32_t)setup->launch->pid)->value = true;
	capture->namespace_offset = process_clock_offset(getpid(), setup->clock);
	measure_clock(capture);
	return capture;
}

void jit_capture_destroy(struct jit_capture *capture)
{
	g_ptr_array_unref(capture->all);
	intmap_deinit(&capture->by_process);
	intmap_deinit(&capture->launched);
	g_byte_array_unref(capture->note);
	g_free(capture);
}

static struct followed *find(const struct jit_capture *capture, const struct process *process)
{
	return intmap_pointer(&capture->by_process, (uintptr_t)process);
}

/* A process that went before we could look is taken to have had the files of its parent. */
static struct process_handle *handle_of(const struct jit_capture *capture,
					const struct process *process, unsigned generation)
{
	const struct followed *followed = find(capture, process);

	if (followed)
		return process_handle_guess(process->pid, followed->handle);

	struct process_handle *handle = process_handle_create(process->pid, NULL);
	const struct process *parent =
		process->parent ? machine_process(capture->setup.machine, process->parent) : NULL;
	scoped(process_handle) kin =
		(!handle || (handle->root_is_guess && !process_is_running(process->pid))) &&
				parent && generation < MOST_ANCESTORS
			? handle_of(capture, parent, generation + 1)
			: NULL;

	if (handle && kin)
		process_handle_borrow_root(handle, kin);
	return handle ? handle : process_handle_guess(process->pid, kin);
}

struct process_handle *jit_capture_handle(const struct jit_capture *capture,
					  const struct process *process)
{
	return handle_of(capture, process, 0);
}

static struct followed *follow(struct jit_capture *capture, struct process *process)
{
	struct notices *notices = capture->setup.machine->notices;
	bool launched = intmap_get(&capture->launched, (uint32_t)process->pid);
	struct followed *followed = g_new0(struct followed, 1);

	followed->capture = capture;
	followed->process = process;
	followed->handle = jit_capture_handle(capture, process);
	followed->watch = jit_watch_create(
		followed->handle, launched ? capture->setup.launch : NULL,
		process->since ? process->since - capture->clock_offset : 0, notices);
	jit_watch_give_file(followed->watch, capture->setup.given_file);
	followed->copier = copier_create(process, notices);
	followed->thread_names = thread_names_create(capture->setup.sink);
	followed->sampled = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	followed->leaves = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	followed->methods = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_ptr_array_add(capture->all, followed);
	intmap_claim(&capture->by_process, (uintptr_t)process)->pointer = followed;
	return followed;
}

static void show_mapping(const struct followed *followed, const struct mapping *mapping)
{
	struct process_mapping shown = {
		.start = mapping->start,
		.end = mapping->end,
		.offset = mapping->offset,
		.protection = PROT_READ | PROT_EXEC,
		.shared = mapping->shared_code,
		.path = mapping->dso->kind == DSO_GENERATED ? "//anon" : mapping->dso->path,
	};

	jit_watch_mapped(followed->watch, &shown);
}

static struct followed *adopt(struct jit_capture *capture, struct process *process)
{
	struct followed *followed = find(capture, process);

	if (followed)
		return followed;
	followed = follow(capture, process);
	for (size_t i = 0; i < process->space.count; i++)
		show_mapping(followed, process->space.mappings[i]);
	return followed;
}

void jit_capture_adopt(struct jit_capture *capture, struct process *process)
{
	adopt(capture, process);
}

static void see_fork(struct jit_capture *capture, const struct perf_record *record)
{
	struct task_record task;

	if (!task_record_parse(record, &task) || task.pid == task.parent_pid)
		return;
	if (intmap_get(&capture->launched, (uint32_t)task.parent_pid))
		intmap_claim(&capture->launched, (uint32_t)task.pid)->value = true;
	else
		intmap_remove(&capture->launched, (uint32_t)task.pid);
}

static void see_exit(struct jit_capture *capture, const struct perf_record *record)
{
	struct task_record task;
	const struct process *process = task_record_parse(record, &task)
						? machine_process(capture->setup.machine, task.pid)
						: NULL;

	if (process && !process->ended && find(capture, process))
		thread_names_forget(find(capture, process)->thread_names, task.tid);
	if (process && process->ended)
		intmap_remove(&capture->launched, (uint32_t)task.pid);
}

/* A forked child is left alone until it shows generated code: most of them only exec. */
static void see_mapping(struct jit_capture *capture, const struct perf_record *record)
{
	struct mmap_record mmap;

	if (!record->time || perf_record_in_kernel(record) || !mmap_record_parse(record, &mmap) ||
	    !(mmap.protection & PROT_EXEC))
		return;

	struct process *process = machine_process(capture->setup.machine, mmap.pid);
	const struct mapping *mapping =
		process ? address_space_find(&process->space, mmap.start) : NULL;

	if (!mapping)
		return;

	struct followed *followed = find(capture, process);

	if (followed && path_is_jitdump(mmap.path))
		process_handle_update(followed->handle);
	if (followed)
		show_mapping(followed, mapping);
	else if (mapping->anonymous || path_is_jitdump(mmap.path))
		adopt(capture, process);
}

void jit_capture_see(struct jit_capture *capture, const struct perf_record *record)
{
	struct comm_record comm;

	if (record->type == PERF_RECORD_FORK)
		see_fork(capture, record);
	else if (record->type == PERF_RECORD_EXIT)
		see_exit(capture, record);
	else if (record->type == PERF_RECORD_MMAP2)
		see_mapping(capture, record);
	else if (record->type == PERF_RECORD_COMM && comm_record_parse(record, &comm) && comm.exec)
		follow(capture, machine_process(capture->setup.machine, comm.pid));
}

void jit_capture_sampled(struct jit_capture *capture, struct process *process, pid_t tid,
			 uint64_t address)
{
	struct followed *followed = adopt(capture, process);

	g_array_append_val(followed->sampled, address);
	if (!tid)
		return;
	followed->last_tid = tid;
	g_array_append_val(followed->leaves, address);
}

void jit_capture_interpreted(struct jit_capture *capture, struct process *process, uint64_t method)
{
	g_array_append_val(adopt(capture, process)->methods, method);
}

void jit_capture_thread_sampled(struct jit_capture *capture, const struct thread *thread)
{
	struct followed *followed = strlen(thread->comm) == KERNEL_NAME_LENGTH && !thread->exited
					    ? find(capture, thread->process)
					    : NULL;

	if (followed && jit_watch_is_active(followed->watch))
		thread_names_sampled(followed->thread_names, thread);
}

bool jit_capture_expects_names(const struct jit_capture *capture, const struct process *process)
{
	const struct followed *followed = find(capture, process);

	return followed && jit_watch_is_active(followed->watch);
}

static void begin_note(const struct followed *followed)
{
	struct jit_capture *capture = followed->capture;

	note_pack_process(g_byte_array_set_size(capture->note, 0), followed->process->pid,
			  followed->process->since);
	capture->empty_note_size = capture->note->len;
}

/* Passes the note on once it has more than `size` bytes of entries. */
static void send_note(const struct followed *followed, enum note_kind kind, size_t size)
{
	struct jit_capture *capture = followed->capture;
	const struct record_sink *sink = capture->setup.sink;

	if (capture->note->len - capture->empty_note_size <= size)
		return;
	sink->note(sink->context, kind, capture->note->data, capture->note->len);
	if (capture->setup.unwinds)
		machine_apply_note(capture->setup.machine,
				   &(struct note){ kind, cursor_over(capture->note->data,
								     capture->note->len) });
	begin_note(followed);
}

static uint64_t sample_time(const struct jit_capture *capture, uint64_t monotonic)
{
	return monotonic ? monotonic + capture->clock_offset : 0;
}

/* After an exec, the map of the same pid may already be the next program's. */
static bool may_be_successors(const struct followed *followed, const struct sighting *sighting)
{
	const struct process *process = followed->process;
	const struct process *current =
		process->ended ? machine_process(followed->capture->setup.machine, process->pid)
			       : NULL;

	return current && current != process && current->has_generated_code &&
	       sighting->origin == ORIGIN_PERF_MAP && sighting->seen > current->since;
}

static void appeared(void *context, const struct sighting *found)
{
	const struct followed *followed = context;
	struct sighting sighting = *found;

	sighting.absent = sample_time(followed->capture, found->absent);
	sighting.seen = sample_time(followed->capture, found->seen);
	if (may_be_successors(followed, &sighting))
		return;
	note_pack_appeared(followed->capture->note, &sighting);
	send_note(followed, NOTE_SIGHTINGS, LARGEST_NOTE);
	if (followed->capture->setup.unwinds)
		return;

	/* Otherwise our own timeline only tells the copier where bodies begin and end. */
	sighting.symbol = "";
	sighting.details = NULL;
	sighting.origin = found->origin == ORIGIN_PERF_MAP ? ORIGIN_PERF_MAP : ORIGIN_JITDUMP;
	timeline_add(followed->process->timeline, &sighting);
}

static void vanished(void *context, uint64_t address, uint64_t monotonic)
{
	const struct followed *followed = context;
	uint64_t time = sample_time(followed->capture, monotonic);

	note_pack_vanished(followed->capture->note, address, time);
	if (!followed->capture->setup.unwinds)
		timeline_remove(followed->process->timeline, address, time);
}

static void read_names(struct followed *followed, bool last)
{
	struct sighting_sink sink = { appeared, vanished, followed };
	struct jit_poll poll = {
		.sink = &sink,
		.sampled = (const uint64_t *)followed->sampled->data,
		.sampled_count = followed->sampled->len,
		.complete = last,
		.last = last,
		.methods = (const uint64_t *)followed->methods->data,
		.method_count = followed->methods->len,
	};

	/* No record tells of a change of root, so we have to look. */
	if (followed->sampled->len || followed->capture->steps % IDLE_POLL_STEPS == 0 || last)
		process_handle_update(followed->handle);
	thread_names_ask(followed->thread_names, &poll);
	begin_note(followed);
	jit_watch_poll(followed->watch, &poll);
	send_note(followed, NOTE_SIGHTINGS, 0);
}

static void pass_on_call(void *context, uint64_t target)
{
	const struct followed *followed = context;
	const struct jit_capture_setup *setup = &followed->capture->setup;

	setup->calls(setup->context, followed->process, target);
}

static void copy_code(struct followed *followed)
{
	struct copier_round round = {
		.tid = followed->last_tid,
		.time = sample_time(followed->capture, clock_now()),
		.entries = followed->capture->note,
		.calls = pass_on_call,
		.context = followed,
	};

	begin_note(followed);
	for (guint i = 0; i < followed->leaves->len; i++) {
		copier_look(followed->copier, &round, g_array_index(followed->leaves, uint64_t, i));
		send_note(followed, NOTE_CODE, LARGEST_NOTE);
	}
	send_note(followed, NOTE_CODE, 0);
}

void jit_capture_step(struct jit_capture *capture, bool last)
{
	bool poll_idle =
		capture->active_count <= FEW_PROCESSES || capture->steps % IDLE_POLL_STEPS == 0;

	measure_clock(capture);
	capture->steps++;
	capture->active_count = 0;
	for (guint i = capture->all->len; i-- > 0;) {
		struct followed *followed = capture->all->pdata[i];
		bool done = last || followed->process->ended;
		bool active = jit_watch_is_active(followed->watch);

		capture->active_count += active;
		capture->any_was_active |= active && followed->process->has_generated_code;
		if (active && (done || poll_idle || followed->sampled->len))
			read_names(followed, done);
		if (followed->leaves->len && !followed->process->ended)
			copy_code(followed);
		g_array_set_size(followed->sampled, 0);
		g_array_set_size(followed->leaves, 0);
		g_array_set_size(followed->methods, 0);
	}
}

void jit_capture_end_step(struct jit_capture *capture, bool last)
{
	if (last && capture->setup.given_file && !capture->any_was_active)
		notice(capture->setup.machine->notices,
		       "--perf-map was not used, as no recorded process had generated code");
	for (guint i = capture->all->len; i-- > 0;) {
		if (last || ((struct followed *)capture->all->pdata[i])->process->ended)
			g_ptr_array_remove_index_fast(capture->all, i);
	}
}

void jit_capture_forget_dead_code(struct jit_capture *capture)
{
	uint64_t now = sample_time(capture, clock_now());

	for (guint i = 0; i < capture->all->len; i++) {
		struct followed *followed = capture->all->pdata[i];

		if (!dead_code_is_likely(followed->process) && !copier_has_grown(followed->copier))
			continue;
		dead_code_forget(capture->setup.machine, followed->process, now);
		begin_note(followed);
		copier_forget(followed->copier,
			      &(struct copier_round){ .time = now, .entries = capture->note });
		send_note(followed, NOTE_CODE, 0);
	}
}
