#include "record/repair.h"

#include "base/clock.h"
#include "machine/notes.h"
#include "process/status.h"
#include "record/mapping_check.h"
#include "record/synthesize.h"

#include <sys/mman.h>

/* In one round. Suspects without samples are in no hurry, and there may be thousands. */
#define TIME_FOR_SAMPLED (100 * MILLISECOND)
#define TIME_FOR_IDLE (2 * MILLISECOND)
#define TIME_FOR_THREAD_NAMES (50 * MILLISECOND)

struct suspect {
	int32_t pid;
	uint64_t since; /* of its process */
	uint64_t from;	/* its records are complete up to this time */
	bool sampled;	/* after that */
};

struct repair {
	struct repair_setup setup;
	struct loss loss;	/* the latest */
	struct intmap suspects; /* by key_of() */
	/* The pids of those processes without a recorded start that have been suspects. */
	struct intmap accounted;
	/* The pids whose exec was recorded, but not yet the last mapping that an exec makes. */
	struct intmap loading;
	uint64_t time; /* of the latest record */
	bool is_making_up;
	GByteArray *records;
};

struct repair *repair_create(const struct repair_setup *setup)
{
	struct repair *repair = g_new0(struct repair, 1);

	repair->setup = *setup;
	repair->records = g_byte_array_new();
	return repair;
}

void repair_destroy(struct repair *repair)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&repair->suspects, slot));)
		g_free(slot->pointer);
	intmap_deinit(&repair->suspects);
	intmap_deinit(&repair->accounted);
	intmap_deinit(&repair->loading);
	g_byte_array_unref(repair->records);
	g_free(repair);
}

static uint64_t key_of(int32_t pid, uint64_t since)
{
	return hash_u64(since) + (uint32_t)pid;
}

static struct suspect *find_suspect(const struct repair *repair, const struct process *process)
{
	return intmap_pointer(&repair->suspects, key_of(process->pid, process->since));
}

static struct suspect *add_suspect(struct repair *repair, int32_t pid, uint64_t since,
				   uint64_t from)
{
	struct intmap_slot *slot = intmap_claim(&repair->suspects, key_of(pid, since));

	if (!slot->pointer)
		slot->pointer =
			g_memdup2(&(struct suspect){ pid, since, from }, sizeof(struct suspect));
	if (!since)
		intmap_claim(&repair->accounted, (uint32_t)pid)->value = true;
	return slot->pointer;
}

void repair_add_loss(struct repair *repair, struct loss loss)
{
	const GPtrArray *processes = repair->setup.machine->processes;
	/* The kernel may report a loss late, when samples from its time have already passed. */
	bool is_late = loss.from < repair->time;

	repair->loss = loss;
	for (guint i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];

		if (process->pid > 0 && (!process->ended || is_late))
			add_suspect(repair, process->pid, process->since, loss.from)->sampled |=
				is_late;
	}
}

/* Whether the process has turned up after a loss without a record of its fork. */
static bool is_stranger(const struct repair *repair, const struct process *process)
{
	return !process->since && !intmap_get(&repair->accounted, (uint32_t)process->pid);
}

void repair_sample(struct repair *repair, const struct perf_sample *sample)
{
	repair->time = sample->time;
	if (!repair->loss.until || sample->pid <= 0)
		return;

	const struct process *process =
		machine_thread(repair->setup.machine, sample->pid, sample->tid)->process;
	struct suspect *suspect = find_suspect(repair, process);
	/* After an exit only the kernel is sampled, and briefly. Otherwise the pid is reused. */
	bool is_back =
		process->ended && (sample->mode == PERF_RECORD_MISC_USER || process->long_ended);

	if (!suspect && (is_back || is_stranger(repair, process)))
		suspect = add_suspect(repair, process->pid, process->since, sample->time);
	if (suspect)
		suspect->sampled |= sample->time >= suspect->from;
}

static void send_doubt(const struct repair *repair, int32_t pid, uint64_t since,
		       struct address_range range, uint64_t from, uint64_t until)
{
	const struct record_sink *sink = repair->setup.sink;
	g_autoptr(GByteArray) note = g_byte_array_new();

	note_pack_doubt(note, pid, since, range.start, range.end, from, until);
	sink->note(sink->context, NOTE_DOUBT, note->data, note->len);

	const struct process *process = machine_process(repair->setup.machine, pid);

	/* Our own machine needs it for unwinding, unless it has forgotten the process. */
	if (process)
		machine_apply_note(
			repair->setup.machine,
			&(struct note){ NOTE_DOUBT, cursor_over(note->data, note->len) });
}

static void see_fork(struct repair *repair, const struct perf_record *record)
{
	struct task_record task;

	if (!task_record_parse(record, &task) || task.pid == task.parent_pid)
		return;

	const struct process *parent = machine_process(repair->setup.machine, task.parent_pid);

	if (record->time <= repair->loss.until || !parent || find_suspect(repair, parent) ||
	    is_stranger(repair, parent))
		add_suspect(repair, task.pid, record->time, MAX(record->time, repair->loss.from));
}

/* What a recorded mapping replaces may itself have been replaced by one that was lost. */
static void see_mapping(struct repair *repair, const struct mmap_record *mmap, uint64_t time)
{
	const struct process *process = machine_process(repair->setup.machine, mmap->pid);
	const struct suspect *suspect = process ? find_suspect(repair, process) : NULL;
	struct address_range range = { mmap->start, mmap->start + mmap->length };

	if (!suspect || time < suspect->from || !(mmap->protection & PROT_EXEC))
		return;

	const struct address_space *space = &process->space;

	for (size_t i = address_space_first_after(space, range.start);
	     i < space->count && space->mappings[i]->start < range.end; i++) {
		if (!space->mappings[i]->anonymous || !path_is_anonymous(mmap->path)) {
			send_doubt(repair, suspect->pid, suspect->since, range, suspect->from,
				   time);
			return;
		}
	}
}

void repair_see(struct repair *repair, const struct perf_record *record)
{
	bool watches = repair->loss.until && !repair->is_making_up;
	struct comm_record comm;
	struct mmap_record mmap;
	struct task_record task;

	repair->time = MAX(repair->time, record->time);
	if (record->type == PERF_RECORD_FORK && watches) {
		see_fork(repair, record);
	} else if (record->type == PERF_RECORD_COMM && comm_record_parse(record, &comm) &&
		   comm.exec) {
		intmap_claim(&repair->loading, (uint32_t)comm.pid)->value = true;
		if (watches && record->time <= repair->loss.until)
			add_suspect(repair, comm.pid, record->time,
				    MAX(record->time, repair->loss.from));
	} else if (record->type == PERF_RECORD_MMAP2 && mmap_record_parse(record, &mmap)) {
		if (strcmp(mmap.path, "[vdso]") == 0)
			intmap_remove(&repair->loading, (uint32_t)mmap.pid);
		if (watches)
			see_mapping(repair, &mmap, record->time);
	} else if (record->type == PERF_RECORD_EXIT && task_record_parse(record, &task) &&
		   task.pid == task.tid) {
		intmap_remove(&repair->loading, (uint32_t)task.pid);
	}
}

static void apply(struct repair *repair, GByteArray *records)
{
	repair->is_making_up = true;
	repair->setup.take(repair->setup.context, records);
	repair->is_making_up = false;
}

/* Ends the threads of a process that are not among `tids`, a set. */
static void end_threads(struct repair *repair, const struct process *process,
			const struct intmap *tids)
{
	const struct intmap *threads = &repair->setup.machine->threads;

	for (struct intmap_slot *slot = NULL; (slot = intmap_next(threads, slot));) {
		const struct thread *thread = slot->pointer;

		if (thread->process == process && !thread->exited &&
		    !intmap_get(tids, (uint32_t)thread->tid))
			synthesize_task(repair->records, repair->setup.tracker, PERF_RECORD_EXIT,
					&(struct task_record){ process->pid, process->parent,
							       thread->tid, process->parent },
					repair->time);
	}
	apply(repair, repair->records);
}

/* The machine may have a full name where the kernel has a cut one. */
static void repair_thread(struct repair *repair, const struct process *process, pid_t tid)
{
	const struct thread *thread =
		intmap_pointer(&repair->setup.machine->threads, (uint32_t)tid);
	bool is_known = thread && thread->process == process && !thread->exited;
	g_autofree char *name = thread_name(tid);

	if (!name || (is_known && strncmp(thread->comm, name, KERNEL_NAME_LENGTH) == 0))
		return;
	if (!is_known && (tid == process->pid || !thread_is_running(tid)))
		return;
	if (!is_known)
		synthesize_task(
			repair->records, repair->setup.tracker, PERF_RECORD_FORK,
			&(struct task_record){ process->pid, process->pid, tid, process->pid },
			repair->time);
	synthesize_comm(repair->records, repair->setup.tracker,
			&(struct comm_record){ process->pid, tid, false, name }, repair->time);
}

static void repair_threads(struct repair *repair, const struct process *process)
{
	uint64_t deadline = clock_now() + TIME_FOR_THREAD_NAMES;
	g_autoptr(GArray) threads = process_threads(process->pid);
	struct intmap tids = { 0 };

	for (guint i = 0; i < threads->len; i++) {
		pid_t tid = g_array_index(threads, pid_t, i);

		intmap_claim(&tids, (uint32_t)tid)->value = true;
		if (clock_now() < deadline)
			repair_thread(repair, process, tid);
	}
	end_threads(repair, process, &tids);
	intmap_deinit(&tids);
}

/*
 * Begins the process anew, with an exec. That also suits one that was only forked: the generated
 * code that its parent had at that time is no longer known.
 */
static void restart(struct repair *repair, const struct process *process)
{
	pid_t pid = process->pid;
	g_autofree char *name = thread_name(pid);
	struct process_status status;

	if (!process->since && pid != repair->setup.workload &&
	    process_status_read(pid, &status, NULL) &&
	    machine_process(repair->setup.machine, status.parent))
		synthesize_task(repair->records, repair->setup.tracker, PERF_RECORD_FORK,
				&(struct task_record){ pid, status.parent, pid, status.parent },
				++repair->time);
	synthesize_comm(repair->records, repair->setup.tracker,
			&(struct comm_record){ pid, pid, true, name ?: "" }, ++repair->time);
	apply(repair, repair->records);
}

/* Doubts each stretch between the unchanged ranges in which the process has had any code. */
static void doubt_the_changed(const struct repair *repair, const struct process *process,
			      const GArray *unchanged, uint64_t from, uint64_t until)
{
	const struct address_range *ranges = (const struct address_range *)unchanged->data;
	const struct address_space *space = &process->space;

	for (guint i = 0; i <= unchanged->len; i++) {
		struct address_range gap = { i ? ranges[i - 1].end : 0,
					     i < unchanged->len ? ranges[i].start : UINT64_MAX };
		size_t first = address_space_first_after(space, gap.start);

		if (first < space->count && space->mappings[first]->start < gap.end)
			send_doubt(repair, process->pid, process->since, gap, from, until);
	}
}

static const struct address_range everywhere = { 0, UINT64_MAX };

static void give_up(const struct repair *repair, const struct suspect *suspect)
{
	send_doubt(repair, suspect->pid, suspect->since, everywhere, suspect->from, TIME_NEVER);
}

/*
 * The new records get the time of the latest one, to keep the order. Their real times may be later,
 * so the doubts last until the present.
 */
static void examine(struct repair *repair, const struct suspect *suspect)
{
	struct machine *machine = repair->setup.machine;
	const struct process *process = machine_process(machine, suspect->pid);
	/* Two records may have to come first: a fork and an exec. */
	struct mapping_check_setup setup = { repair->setup.files, repair->setup.tracker,
					     repair->time + 2 };
	struct mapping_check check;

	if (!process || process->since != suspect->since ||
	    (process->ended && !process_is_running(process->pid))) {
		if (suspect->sampled)
			give_up(repair, suspect);
		return;
	}
	if (!mapping_check_init(&check, &setup, process)) {
		give_up(repair, suspect);
		if (process_is_running(process->pid))
			repair_threads(repair, process);
		else
			end_threads(repair, process, &(struct intmap){ 0 });
		return;
	}

	uint64_t now = drain_now(repair->setup.drain);
	GByteArray *records = check.records;

	if (process->ended ||
	    (check.has_other_program && !intmap_get(&repair->loading, (uint32_t)process->pid))) {
		give_up(repair, suspect);
		restart(repair, process);
		process = machine_process(machine, suspect->pid);
		g_array_set_size(check.unchanged, 0);
		records = check.all_records;
	}
	/* A child that was forked before the present may not have had the new mappings. */
	if (records->len)
		repair->loss.until = MAX(repair->loss.until, now);
	apply(repair, records);
	doubt_the_changed(repair, process, check.unchanged, suspect->from, now);
	repair_threads(repair, process);
	mapping_check_deinit(&check);
}

static void examine_some(struct repair *repair, bool sampled, uint64_t duration, bool last)
{
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	uint64_t deadline = clock_now() + duration;

	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&repair->suspects, slot));) {
		if (((struct suspect *)slot->pointer)->sampled == sampled)
			g_ptr_array_add(chosen, slot->pointer);
	}
	for (guint i = 0; i < chosen->len && (last || clock_now() < deadline); i++) {
		g_autofree struct suspect *suspect = chosen->pdata[i];

		intmap_remove(&repair->suspects, key_of(suspect->pid, suspect->since));
		if (clock_now() < deadline || !last)
			examine(repair, suspect);
		else
			give_up(repair, suspect);
	}
}

void repair_step(struct repair *repair, bool last)
{
	if (repair->suspects.count)
		examine_some(repair, true, TIME_FOR_SAMPLED, last);
	if (repair->suspects.count && !last)
		examine_some(repair, false, TIME_FOR_IDLE, false);
}
