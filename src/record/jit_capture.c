#include "record/jit_capture.h"

#include "base/clock.h"
#include "base/compare.h"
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
	MOST_WAITING_LEAVES = 1 << 16,
	/* Sampled code is remembered in blocks of this size. */
	SAMPLED_BLOCK = 256,
	MOST_BLOCKS_CHECKED = 64,
	/* What the unwinder may read in one round. Up to FEW_PROCESSES share it equally. */
	UNWINDER_BYTES = 32 << 20,
};

/* For this long after a process has ended, later rounds go on reading what it has left behind. */
#define TIME_AFTER_EXIT (5 * SECOND)
#define SHORTEST_TURN MILLISECOND

struct followed {
	struct jit_capture *capture;
	struct process *process; /* NULL from the round after it has ended */
	int32_t pid;
	uint64_t since;
	struct jit_watch *watch;
	struct process_handle *handle; /* belongs to the watch */
	struct copier *copier;
	struct thread_names *thread_names;
	struct intmap sampled_blocks;
	bool was_sampled;	  /* since its last turn */
	GArray *leaves;		  /* sampled addresses whose code is yet to be copied */
	uint64_t last_turn;	  /* when that began */
	uint64_t last_look_began; /* or 0 */
	bool finished;		  /* its last look is over */
	bool skipped_unsampled;
	unsigned unwinder_step; /* the step in which the unwinder last began a turn */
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
	bool only_sampled; /* time is running out, so code without samples is left out */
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

	if (followed->process)
		intmap_remove(&followed->capture->by_process, (uintptr_t)followed->process);
	jit_watch_destroy(followed->watch);
	copier_destroy(followed->copier);
	thread_names_destroy(followed->thread_names);
	intmap_deinit(&followed->sampled_blocks);
	g_array_unref(followed->leaves);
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
	followed->pid = process->pid;
	followed->since = process->since;
	followed->handle = jit_capture_handle(capture, process);
	followed->watch = jit_watch_create(
		followed->handle, launched ? capture->setup.launch : NULL,
		process->since ? process->since - capture->clock_offset : 0, notices);
	jit_watch_give_file(followed->watch, capture->setup.given_file);
	followed->copier = copier_create(process, jit_watch_reader(followed->watch), notices);
	followed->thread_names = thread_names_create(capture->setup.sink);
	followed->leaves = g_array_new(FALSE, FALSE, sizeof(uint64_t));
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

	followed->was_sampled = true;
	intmap_claim(&followed->sampled_blocks, address / SAMPLED_BLOCK)->value = true;
	jit_watch_sampled(followed->watch, address);
	if (tid && followed->leaves->len < MOST_WAITING_LEAVES)
		g_array_append_val(followed->leaves, address);
}

void jit_capture_interpreted(struct jit_capture *capture, struct process *process,
			     uint64_t identity)
{
	jit_watch_interpreted(adopt(capture, process)->watch, identity);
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

	note_pack_process(g_byte_array_set_size(capture->note, 0), followed->pid, followed->since);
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
	if (capture->setup.unwinds && followed->process)
		machine_apply_note(capture->setup.machine,
				   &(struct note){ kind, cursor_over(capture->note->data,
								     capture->note->len) });
	begin_note(followed);
}

static uint64_t sample_time(const struct jit_capture *capture, uint64_t monotonic)
{
	return monotonic ? monotonic + capture->clock_offset : 0;
}

static bool has_ended(const struct followed *followed)
{
	return !followed->process || followed->process->ended;
}

static bool may_be_sampled(const struct followed *followed, const struct sighting *sighting)
{
	uint64_t first = sighting->address / SAMPLED_BLOCK;
	uint64_t last = (sighting->address + sighting->size) / SAMPLED_BLOCK;

	/* An interpreted function has no code that a sample could hit. */
	if (last - first > MOST_BLOCKS_CHECKED || sighting->tier == TIER_INTERPRETED)
		return true;
	for (uint64_t block = first; block <= last; block++) {
		if (intmap_get(&followed->sampled_blocks, block))
			return true;
	}
	return false;
}

/* After an exec, the map of the same pid may already be the next program's. */
static bool may_be_successors(const struct followed *followed, const struct sighting *sighting)
{
	const struct process *current =
		has_ended(followed)
			? machine_process(followed->capture->setup.machine, followed->pid)
			: NULL;

	return current && current->since != followed->since && current->has_generated_code &&
	       sighting->origin == ORIGIN_PERF_MAP && sighting->seen > current->since;
}

static void appeared(void *context, const struct sighting *found)
{
	struct followed *followed = context;
	struct sighting sighting = *found;

	if (followed->capture->only_sampled && !may_be_sampled(followed, found)) {
		followed->skipped_unsampled = true;
		return;
	}
	sighting.absent = sample_time(followed->capture, found->absent);
	sighting.seen = sample_time(followed->capture, found->seen);
	if (may_be_successors(followed, &sighting))
		return;
	note_pack_appeared(followed->capture->note, &sighting);
	send_note(followed, NOTE_SIGHTINGS, LARGEST_NOTE);
	if (followed->capture->setup.unwinds || !followed->process)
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
	if (!followed->capture->setup.unwinds && followed->process)
		timeline_remove(followed->process->timeline, address, time);
}

static void read_names(struct followed *followed, bool last, uint64_t time)
{
	struct sighting_sink sink = { appeared, vanished, followed };
	struct jit_poll poll = { .sink = &sink, .complete = last, .last = last };
	bool resumes = followed->last_look_began;

	/* No record tells of a change of root, so we have to look. */
	if (!resumes &&
	    (followed->was_sampled || followed->capture->steps % IDLE_POLL_STEPS == 0 || last))
		process_handle_update(followed->handle);
	if (!resumes)
		thread_names_ask(followed->thread_names, &poll);
	if (last && !resumes)
		followed->last_look_began = clock_now();
	followed->was_sampled = false;
	begin_note(followed);
	followed->finished = jit_watch_poll(followed->watch, &poll, time) && last;
	send_note(followed, NOTE_SIGHTINGS, 0);
}

static void pass_on_call(void *context, uint64_t target)
{
	const struct followed *followed = context;
	const struct jit_capture_setup *setup = &followed->capture->setup;

	setup->calls(setup->context, followed->process, target);
}

static void copy_code(struct followed *followed, uint64_t time)
{
	struct remote_reader *reader = jit_watch_reader(followed->watch);
	struct copier_round round = {
		.time = sample_time(followed->capture, clock_now()),
		.entries = followed->capture->note,
		.calls = pass_on_call,
		.context = followed,
	};
	guint done = 0;

	remote_begin_turn(reader, budget_of_time(time));
	begin_note(followed);
	do {
		copier_look(followed->copier, &round,
			    g_array_index(followed->leaves, uint64_t, done));
		send_note(followed, NOTE_CODE, LARGEST_NOTE);
		done += !remote_is_cut_off(reader);
	} while (done < followed->leaves->len && !budget_is_spent(remote_budget(reader)));
	send_note(followed, NOTE_CODE, 0);
	g_array_remove_range(followed->leaves, 0, done);
}

static bool has_code_to_copy(const struct followed *followed)
{
	return followed->leaves->len && !has_ended(followed);
}

static bool has_names_to_read(const struct followed *followed)
{
	return jit_watch_is_active(followed->watch) && !followed->finished;
}

/* Names and copies get half of the time each, so that neither can starve the other. */
static void give_turn(struct followed *followed, bool last, uint64_t time)
{
	followed->last_turn = clock_now();
	if (has_code_to_copy(followed))
		time /= 2;
	if (has_names_to_read(followed))
		read_names(followed, last || has_ended(followed), time);
	if (has_code_to_copy(followed))
		copy_code(followed, time);
}

static int by_last_turn(const void *a, const void *b)
{
	return compare_u64((*(struct followed *const *)a)->last_turn,
			   (*(struct followed *const *)b)->last_turn);
}

/*
 * Gives each process an equal share of the time that is left. Those that have waited longest come
 * first, so a process that gets no turn before the deadline is at the front in the next round.
 */
static void give_turns(GPtrArray *due, bool last, uint64_t deadline)
{
	g_ptr_array_sort(due, by_last_turn);
	for (guint i = 0; i < due->len; i++) {
		uint64_t now = clock_now();
		uint64_t share = (deadline - MIN(now, deadline)) / (due->len - i);

		if (i && now >= deadline + OVERDRAFT_TIME)
			break;
		give_turn(due->pdata[i], last, CLAMP(share, SHORTEST_TURN, ROUND_BUDGET));
	}
}

/*
 * Repeats the turns of the processes that are in their last look, until they have finished. In the
 * very last round, the second half of the time goes to sampled code alone.
 */
static void finish_last_looks(struct jit_capture *capture, GPtrArray *due, bool last,
			      uint64_t deadline)
{
	for (;;) {
		for (guint i = due->len; i-- > 0;) {
			const struct followed *followed = due->pdata[i];

			if (!(last || (followed->process && followed->process->ended)) ||
			    !(has_names_to_read(followed) || has_code_to_copy(followed)))
				g_ptr_array_remove_index_fast(due, i);
		}

		uint64_t start = clock_now();

		if (!due->len || start >= deadline)
			return;
		capture->only_sampled = last && deadline - start < LAST_ROUND_BUDGET / 2;
		give_turns(due, last, deadline);
		if (clock_now() - start < ANSWER_PAUSE)
			g_usleep(ANSWER_PAUSE / MICROSECOND);
	}
}

void jit_capture_step(struct jit_capture *capture, bool last)
{
	g_autoptr(GPtrArray) due = g_ptr_array_new();
	uint64_t start = clock_now();
	bool poll_idle = last || capture->active_count <= FEW_PROCESSES ||
			 capture->steps % IDLE_POLL_STEPS == 0;

	measure_clock(capture);
	capture->steps++;
	capture->active_count = 0;
	for (guint i = 0; i < capture->all->len; i++) {
		struct followed *followed = capture->all->pdata[i];
		bool active = has_names_to_read(followed);

		capture->active_count += active;
		capture->any_was_active |=
			active && followed->process && followed->process->has_generated_code;
		if (has_code_to_copy(followed) ||
		    (active && (poll_idle || has_ended(followed) || followed->was_sampled ||
				jit_watch_has_questions(followed->watch))))
			g_ptr_array_add(due, followed);
	}
	give_turns(due, last, start + (last ? LAST_ROUND_BUDGET / 2 : ROUND_BUDGET));
	finish_last_looks(capture, due, last,
			  start + (last ? LAST_ROUND_BUDGET : EXIT_ROUND_BUDGET));
}

struct remote_reader *jit_capture_unwinder_reader(struct jit_capture *capture,
						  struct process *process)
{
	struct followed *followed = adopt(capture, process);
	struct remote_reader *reader = jit_watch_reader(followed->watch);
	int64_t share = UNWINDER_BYTES / CLAMP(capture->active_count, 1, FEW_PROCESSES);

	if (followed->unwinder_step != capture->steps)
		remote_begin_turn(reader, budget_of_bytes(share));
	followed->unwinder_step = capture->steps;
	return reader;
}

bool jit_capture_may_unwind(const struct jit_capture *capture, const struct process *process)
{
	const struct followed *followed = find(capture, process);

	return !followed || followed->unwinder_step != capture->steps ||
	       !budget_is_spent(remote_budget(jit_watch_reader(followed->watch)));
}

uint64_t jit_capture_now(const struct jit_capture *capture)
{
	return sample_time(capture, clock_now());
}

static void tell_what_is_missing(const struct followed *followed)
{
	struct notices *notices = followed->capture->setup.machine->notices;

	if (has_names_to_read(followed))
		jit_watch_give_up(followed->watch);
	else if (followed->skipped_unsampled)
		notice(notices,
		       "time was short, so some methods of process %d that have no samples are left out",
		       followed->pid);
	if (has_code_to_copy(followed))
		notice(notices,
		       "time ran out before all sampled code of process %d was copied, so some cannot be annotated",
		       followed->pid);
}

static bool may_go_on_reading(const struct followed *followed)
{
	return has_names_to_read(followed) &&
	       (!followed->last_look_began ||
		clock_now() - followed->last_look_began < TIME_AFTER_EXIT);
}

void jit_capture_end_step(struct jit_capture *capture, bool last)
{
	if (last && capture->setup.given_file && !capture->any_was_active)
		notice(capture->setup.machine->notices,
		       "--perf-map was not used, as no recorded process had generated code");
	for (guint i = capture->all->len; i-- > 0;) {
		struct followed *followed = capture->all->pdata[i];

		if (last || (has_ended(followed) && !may_go_on_reading(followed))) {
			tell_what_is_missing(followed);
			g_ptr_array_remove_index_fast(capture->all, i);
		} else if (followed->process && followed->process->ended) {
			/* The machine is free to forget the process from now on. */
			intmap_remove(&capture->by_process, (uintptr_t)followed->process);
			followed->process = NULL;
		}
	}
}

void jit_capture_forget_dead_code(struct jit_capture *capture)
{
	uint64_t now = sample_time(capture, clock_now());

	for (guint i = 0; i < capture->all->len; i++) {
		struct followed *followed = capture->all->pdata[i];

		if (!followed->process || (!dead_code_is_likely(followed->process) &&
					   !copier_has_grown(followed->copier)))
			continue;
		intmap_deinit(&followed->sampled_blocks);
		dead_code_forget(capture->setup.machine, followed->process, now);
		begin_note(followed);
		copier_forget(followed->copier,
			      &(struct copier_round){ .time = now, .entries = capture->note });
		send_note(followed, NOTE_CODE, 0);
	}
}
