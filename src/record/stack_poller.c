#include "record/stack_poller.h"

#include "process/status.h"

/* A sample may be this late. */
#define SAMPLE_DELAY (100 * MICROSECOND)

struct polled_thread {
	struct walked_process *walked;
	pid_t tid;
	pid_t own_tid; /* or 0 until it is polled */
	unsigned missed;
	bool is_polled;
	uint64_t next_sample; /* when that is due, if it stays on a CPU */
	uint64_t pending;     /* its CPU time that no polled stack stands for yet */
	uint64_t hint;
};

struct stack_poller {
	struct machine *machine;
	const struct record_sink *sink;
	GHashTable *threads; /* by tid */
	GQueue due;	     /* those that are polled, the one that has waited longest first */
	uint64_t last_step;
	uint64_t interval; /* since the step before that */
	struct walked_stack stack;
};

struct stack_poller *stack_poller_create(struct machine *machine, const struct record_sink *sink)
{
	struct stack_poller *poller = g_new0(struct stack_poller, 1);

	poller->machine = machine;
	poller->sink = sink;
	poller->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return poller;
}

void stack_poller_destroy(struct stack_poller *poller)
{
	g_queue_clear(&poller->due);
	g_hash_table_destroy(poller->threads);
	g_free(poller);
}

bool stack_poller_missed(struct stack_poller *poller, struct walked_process *walked,
			 const struct perf_sample *sample, uint64_t time, unsigned patience)
{
	pid_t tid = sample->tid;
	struct polled_thread *thread = g_hash_table_lookup(poller->threads, GINT_TO_POINTER(tid));

	if (!thread) {
		thread = g_memdup2(&(struct polled_thread){ walked, tid }, sizeof(*thread));
		g_hash_table_insert(poller->threads, GINT_TO_POINTER(tid), thread);
	}
	thread->next_sample = sample->time + time;
	thread->pending += time;
	if (!thread->is_polled && ++thread->missed > patience) {
		thread->is_polled = true;
		g_queue_push_tail(&poller->due, thread);
	}
	return thread->is_polled;
}

void stack_poller_drop_thread(struct stack_poller *poller, pid_t tid)
{
	struct polled_thread *thread = g_hash_table_lookup(poller->threads, GINT_TO_POINTER(tid));

	if (!thread)
		return;
	g_queue_remove(&poller->due, thread);
	g_hash_table_remove(poller->threads, GINT_TO_POINTER(tid));
}

void stack_poller_drop_process(struct stack_poller *poller, const struct walked_process *walked)
{
	GHashTableIter threads;

	g_hash_table_iter_init(&threads, poller->threads);
	for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);) {
		if (((struct polled_thread *)thread)->walked == walked) {
			g_queue_remove(&poller->due, thread);
			g_hash_table_iter_remove(&threads);
		}
	}
}

static void send_stack(struct stack_poller *poller, struct perf_sample sample)
{
	const struct record_sink *sink = poller->sink;
	const struct walked_stack *stack = &poller->stack;
	g_autoptr(GByteArray) note = g_byte_array_new();
	uint64_t chain[1 + MOST_WALKED] = { (uint64_t)PERF_CONTEXT_USER };

	for (size_t i = 0; i < stack->count; i++)
		chain[1 + i] = frame_table_encode(&poller->machine->frames,
						  frame_of_walked(&stack->frames[i]), note);
	if (note->len)
		sink->note(sink->context, NOTE_FRAMES, note->data, note->len);
	sample.chain = (const uint8_t *)chain;
	sample.chain_length = 1 + stack->count;
	sample.unwound = stack->state == WALK_WHOLE ? 0 : 1 + STACK_CUT_DEPTH;
	polled_sample_pack(g_byte_array_set_size(note, 0), &sample);
	sink->note(sink->context, NOTE_POLLED, note->data, note->len);
}

/*
 * Where a thread waits, even if only for a CPU, is not where it has used its time. So only a
 * running thread is read, and its stack stands for all the time since the last one that could be.
 */
static void poll_thread(struct stack_poller *poller, struct polled_thread *thread,
			uint64_t clock_offset)
{
	struct walked_process *walked = thread->walked;
	struct walked_stack *stack = &poller->stack;
	struct perf_sample sample = { .pid = walked->process->pid, .tid = thread->tid };

	if (!thread->pending || !thread_is_runnable(sample.pid, sample.tid))
		return;
	/* The first stack counts for a whole interval, which makes up for the time after the last.
	 */
	if (!thread->own_tid) {
		thread->own_tid = thread_own_id(thread->tid);
		thread->pending = MAX(thread->pending, poller->interval);
	}
	sample.time = clock_now() + clock_offset;
	remote_begin_turn(walked->reader, budget_of_time(ROUND_BUDGET));
	walked->runtime->walker->read_stack(&walked->interpreter, walked->reader, thread->own_tid,
					    &thread->hint, stack);
	if (stack->state == WALK_TORN || remote_is_cut_off(walked->reader))
		return;
	sample.period = thread->pending;
	thread->pending = 0;
	walked_process_name(walked, stack->frames, stack->count, cursor_over(NULL, 0),
			    poller->sink);
	if (stack->count)
		send_stack(poller, sample);
}

void stack_poller_step(struct stack_poller *poller, uint64_t fetched, uint64_t clock_offset)
{
	uint64_t start = clock_now();

	poller->interval = MIN(start - poller->last_step, ROUND_BUDGET);
	poller->last_step = start;
	for (guint left = poller->due.length; left && clock_now() < start + ROUND_BUDGET / 4;
	     left--) {
		struct polled_thread *thread = g_queue_pop_head(&poller->due);

		thread->is_polled = fetched < thread->next_sample + SAMPLE_DELAY;
		if (thread->is_polled) {
			poll_thread(poller, thread, clock_offset);
			g_queue_push_tail(&poller->due, thread);
		}
	}
}
