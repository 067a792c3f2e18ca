#include "record/chains.h"

#include "base/clock.h"
#include "base/pack.h"
#include "unwind/sample.h"

#define PATIENCE (2 * SECOND)
/* For a page on which a name has already failed to come. */
#define SHORT_PATIENCE (50 * MILLISECOND)

enum {
	MOST_WAITING_BYTES = 256 << 20,
	MOST_HOPELESS = 1 << 16,
};

struct held {
	/* What is to be passed on: of a sample, the best so far. */
	GByteArray *output;
	uint64_t time;
	const struct perf_meta *meta;

	/* The rest is for a sample that is yet to be unwound, or waits. */
	uint8_t *original;
	size_t size;
	struct process *process;
	uint64_t since;	  /* of its first unwinding, or 0 */
	uint64_t awaited; /* see struct unwound */
	uint32_t view;	  /* of the process, when that last had no name */
	bool whole;
	size_t depth;
};

struct chains {
	struct chains_setup setup;
	struct sample_unwinder unwinder;
	GQueue queue;
	GPtrArray *unfinished;
	size_t waiting_bytes;
	struct intmap hopeless; /* by process and page */
};

struct chains *chains_create(const struct chains_setup *setup)
{
	struct chains *chains = g_new0(struct chains, 1);

	chains->setup = *setup;
	chains->unwinder.machine = setup->machine;
	chains->unwinder.live = scout_live_access(setup->scout);
	chains->unfinished = g_ptr_array_new();
	return chains;
}

static void free_held(void *item)
{
	struct held *held = item;

	g_byte_array_unref(held->output);
	g_free(held->original);
	g_free(held);
}

void chains_destroy(struct chains *chains)
{
	sample_unwinder_deinit(&chains->unwinder);
	g_queue_clear_full(&chains->queue, free_held);
	g_ptr_array_unref(chains->unfinished);
	intmap_deinit(&chains->hopeless);
	g_free(chains);
}

void chains_forget(struct chains *chains, bool files)
{
	if (files)
		sample_unwinder_deinit(&chains->unwinder);
	else if (chains->unwinder.unwinder)
		unwinder_forget(chains->unwinder.unwinder);
	if (chains->hopeless.count > MOST_HOPELESS)
		intmap_deinit(&chains->hopeless);
}

void chains_add(struct chains *chains, const struct perf_record *record,
		const struct perf_sample *sample)
{
	const struct record_sink *sink = chains->setup.sink;
	bool has_copy = sample && sample_has_stack_copy(sample);
	bool passes = chains->setup.keep_copies || (!has_copy && !chains->queue.length);

	if (passes)
		sink->record(sink->context, record);
	if (passes && !has_copy)
		return;

	struct held *held = g_new(struct held, 1);

	*held = (struct held){ g_byte_array_new(), record->time, record->meta };
	g_queue_push_tail(&chains->queue, held);
	if (!has_copy) {
		pack_bytes(held->output, record->start, record->size);
		return;
	}
	held->original = g_memdup2(record->start, record->size);
	held->size = record->size;
	held->process = machine_thread(chains->setup.machine, sample->pid, sample->tid)->process;
	chains->waiting_bytes += held->size;
	g_ptr_array_add(chains->unfinished, held);
}

static void pack_between(GByteArray *to, const uint8_t *start, const uint8_t *end)
{
	pack_bytes(to, start, (size_t)(end - start));
}

static void pack_sample(GByteArray *to, const struct perf_record *record,
			const struct perf_sample *sample, const struct unwound *unwound)
{
	const size_t word = sizeof(uint64_t);
	const uint8_t *chain_length = sample->chain - word;
	const uint8_t *after_cpu =
		chain_length - cursor_remaining(&sample->counts) -
		(sample->event->attr.sample_type & PERF_SAMPLE_PERIOD ? word : 0);

	pack_between(to, record->start, after_cpu - sizeof(uint32_t));
	pack_u32(to, 1 + unwound->end);
	pack_between(to, after_cpu, chain_length);
	pack_u64(to, sample->chain_length + 1 + unwound->count);
	pack_bytes(to, sample->chain, sample->chain_length * word);
	pack_u64(to, (uint64_t)PERF_CONTEXT_USER);
	pack_bytes(to, unwound->addresses, unwound->count * word);
	pack_between(to, sample->chain + sample->chain_length * word, sample->registers.at - word);
	pack_u64(to, PERF_SAMPLE_REGS_ABI_NONE);
	pack_u64(to, 0); /* the size of the copy */
	pack_between(to, sample->rest.at, sample->rest.end);
	perf_record_end(to, 0);
}

/* A later try knows more names, but the code that it would study may be gone. */
static bool is_no_worse(const struct unwound *unwound, const struct held *held)
{
	return unwound->end == STACK_WHOLE || unwound->end == STACK_CUT_COPY ||
	       (!held->whole && unwound->count >= held->depth);
}

static void unwind(struct chains *chains, struct held *held)
{
	struct perf_record record = perf_record_at(held->meta, held->original);
	struct perf_sample sample;

	perf_sample_parse(&record, &sample);

	const struct unwound *unwound =
		sample_unwind(&chains->unwinder, held->process, &sample, MOST_UNWOUND);

	for (size_t i = 0; i < unwound->count; i++)
		scout_caller(chains->setup.scout, held->process, unwound->addresses[i],
			     chains->setup.keep_copies);
	held->awaited = unwound->unnamed;
	if (chains->setup.keep_copies || !is_no_worse(unwound, held))
		return;
	held->whole = unwound->end == STACK_WHOLE;
	held->depth = unwound->count;
	pack_sample(g_byte_array_set_size(held->output, 0), &record, &sample, unwound);
}

static uint64_t awaited_page(const struct held *held)
{
	return held->awaited / CODE_PAGE_SIZE ^ (uint64_t)held->process->pid << 40;
}

static bool is_out_of_time(struct chains *chains, const struct held *held, uint64_t now)
{
	if (now - held->since < SHORT_PATIENCE)
		return false;
	if (now - held->since >= PATIENCE)
		intmap_claim(&chains->hopeless, awaited_page(held))->value = true;
	return intmap_get(&chains->hopeless, awaited_page(held));
}

static bool name_has_come(const struct held *held)
{
	return held->view != held->process->view &&
	       timeline_sighting(held->process->timeline, held->awaited, held->time);
}

/* Gives whether the sample is finished. */
static bool advance(struct chains *chains, struct held *held, uint64_t now, bool last)
{
	bool is_new = !held->since;

	if (is_new || name_has_come(held)) {
		held->since = held->since ?: now;
		unwind(chains, held);
	} else if (last || held->process->ended || is_out_of_time(chains, held, now)) {
		unwind(chains, held);
		return true;
	}
	held->view = held->process->view;
	return !held->awaited || last || held->process->ended ||
	       (is_new && !follower_expects_names(chains->setup.follower, held->process));
}

static void pass_on(struct chains *chains)
{
	const struct record_sink *sink = chains->setup.sink;

	for (struct held *held; (held = g_queue_peek_head(&chains->queue)) && !held->original;) {
		if (held->output->len) {
			struct perf_record record = perf_record_at(held->meta, held->output->data);

			record.time = held->time;
			sink->record(sink->context, &record);
		}
		free_held(g_queue_pop_head(&chains->queue));
	}
}

void chains_step(struct chains *chains, bool last)
{
	uint64_t now = clock_now();
	guint kept = 0;

	for (guint i = 0; i < chains->unfinished->len; i++) {
		struct held *held = chains->unfinished->pdata[i];

		if (advance(chains, held, now,
			    last || chains->waiting_bytes > MOST_WAITING_BYTES)) {
			chains->waiting_bytes -= held->size;
			g_clear_pointer(&held->original, g_free);
		} else {
			chains->unfinished->pdata[kept++] = held;
		}
	}
	g_ptr_array_set_size(chains->unfinished, (gint)kept);
	pass_on(chains);
}
