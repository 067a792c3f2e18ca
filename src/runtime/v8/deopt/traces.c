#include "runtime/v8/deopt/traces.h"

#include "process/maps.h"
#include "remote/memory.h"
#include "runtime/v8/deopt/exits.h"
#include "runtime/v8/deopt/release.h"

#include <sys/mman.h>

/* A place that was not looked at for this long may have changed at any time. */
#define LONGEST_FRESH_GAP (100 * MILLISECOND)
/* The CPU time for searches that may be saved up, and that there is at the start. */
#define MOST_SAVED (15 * MILLISECOND)
/* Between searches that nobody has asked for. They find code that no sample has fallen on. */
#define SHORTEST_PAUSE (250 * MILLISECOND)
#define LONGEST_PAUSE (16 * SECOND)

enum {
	TRACE_WORDS = 5, /* from the Code on, in any release */
	MOST_EXITS = 1 << 16,
	MOST_PLACES = 8,
	CODE_OFFSET = 16,  /* in a Deoptimizer */
	LISTS_WORDS = 512, /* glibc begins a heap with its thread's lists of freed memory */
	STEP_WORDS = 1 << 14,
	STEPS_PER_TURN = 16,
	FARTHEST_TRACE = 32 << 20, /* from the Heap of its isolate */
	CODE_RANGE_SIZE = 512 << 20,
	COST_FACTOR = 400, /* searches take this part of the time at most */
};

struct place {
	uint64_t address;
	uint64_t content; /* a hash of the last trace in it */
	uint64_t list;	  /* where the allocator points to the next such place, or 0 */
	uint64_t changed; /* when that was first seen */
	bool is_fresh;
	bool is_due; /* it has been handed over once, and not yet twice */
};

struct range {
	uint64_t mapping; /* where that begins */
	uint64_t start;
	uint64_t end;
};

struct deopt_traces {
	struct v8_heap *heap;
	const struct deopt_release *release;
	struct place places[MOST_PLACES];
	uint64_t last_look;
	uint64_t last_trace; /* when one last came */

	GArray *ranges;	     /* that the search has yet to go through */
	uint64_t code_start; /* of a range that holds all generated code */
	uint64_t code_size;
	uint64_t paid_until; /* the searches so far have used their part of the time up to then */
	uint64_t pause;
	uint64_t last_search;
	bool is_wanted;
};

struct deopt_traces *deopt_traces_create(struct v8_heap *heap)
{
	struct deopt_traces *traces = g_new0(struct deopt_traces, 1);

	traces->heap = heap;
	traces->release = deopt_release_of(&heap->layout);
	traces->ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
	return traces;
}

void deopt_traces_destroy(struct deopt_traces *traces)
{
	g_array_unref(traces->ranges);
	g_free(traces);
}

static inline bool may_be_trace(const struct deopt_traces *traces, const uint64_t *words)
{
	return words[traces->release->trace_return] - traces->code_start < traces->code_size &&
	       is_object(words[0]) && (uint32_t)words[traces->release->trace_index] < MOST_EXITS;
}

static uint64_t content_of(const struct deopt_traces *traces, const uint64_t *words)
{
	return hash_u64(words[0]) + words[traces->release->trace_return];
}

static bool read_trace(struct deopt_traces *traces, const uint64_t *words,
		       struct deopt_trace *trace)
{
	struct v8_heap *heap = traces->heap;
	const struct v8_release *release = heap->layout.release;
	uint64_t holder =
		release->code_stream ? heap_field(heap, words[0], release->code_stream) : words[0];
	uint64_t start = holder - 1 + release->header_size;
	uint64_t exit = words[traces->release->trace_return] - EXIT_SIZE - start;

	if (!v8_code_at(heap, start, &trace->code) || trace->code.object != words[0] ||
	    !v8_code_is_optimised(&trace->code) || exit >= trace->code.size)
		return false;
	trace->exit = (uint32_t)exit;
	trace->is_eager = deopt_exit_is_eager(
		heap, &trace->code, (uint32_t)words[traces->release->trace_index], trace->exit);
	return true;
}

static void look_at(struct deopt_traces *traces, struct place *place, uint64_t now,
		    trace_handler *handler, void *context)
{
	uint64_t words[TRACE_WORDS];

	if (process_read_some(remote_pid(traces->heap->reader), place->address, words,
			      sizeof(words)) != sizeof(words) ||
	    !may_be_trace(traces, words))
		return;
	if (content_of(traces, words) != place->content) {
		place->is_fresh = place->content && now - traces->last_look < LONGEST_FRESH_GAP;
		place->content = content_of(traces, words);
		place->changed = traces->last_trace = now;
		place->is_due = true;
	} else if (place->is_due) {
		place->is_due = false;
	} else {
		return;
	}

	struct deopt_trace trace = { .is_fresh = place->is_fresh };

	remote_refresh(traces->heap->reader);
	if (read_trace(traces, words, &trace))
		handler(context, &trace);
}

static struct place *place_at(struct deopt_traces *traces, uint64_t address)
{
	for (struct place *place = traces->places; place < traces->places + MOST_PLACES; place++) {
		if (place->address == address)
			return place;
	}
	return NULL;
}

/* Finds the head of the list that a place has just been put on. Other allocators give 0. */
static uint64_t find_list(struct deopt_traces *traces, uint64_t address, uint64_t mapping)
{
	uint64_t words[LISTS_WORDS] = { 0 };

	remote_read_some(traces->heap->reader, mapping, words, sizeof(words));
	for (size_t i = 0; i < LISTS_WORDS; i++) {
		if (words[i] + CODE_OFFSET == address)
			return mapping + i * sizeof(*words);
	}
	return 0;
}

/* The place that has not changed for the longest makes room. */
static void remember(struct deopt_traces *traces, uint64_t address, uint64_t mapping)
{
	struct place *place = place_at(traces, address);

	if (!place) {
		place = traces->places;
		for (size_t i = 1; i < MOST_PLACES; i++)
			place = traces->places[i].changed < place->changed ? &traces->places[i]
									   : place;
		*place = (struct place){ address, .changed = clock_now() };
	}
	place->list = place->list ?: find_list(traces, address, mapping);
}

/* A place may be taken for something that lasts. Then the next on its list takes over. */
static void follow_list(struct deopt_traces *traces, struct place *place)
{
	uint64_t head;

	if (place->list &&
	    process_read_some(remote_pid(traces->heap->reader), place->list, &head, sizeof(head)) ==
		    sizeof(head) &&
	    head && !place_at(traces, head + CODE_OFFSET))
		*place = (struct place){ head + CODE_OFFSET, .list = place->list,
					 .changed = place->changed };
}

/* An isolate is allocated by the thread that runs it, as its Deoptimizers are. */
static void add_ranges(struct deopt_traces *traces, const struct process_mapping *mapping,
		       const struct v8_isolates *isolates)
{
	struct range range = { mapping->start, UINT64_MAX, 0 };

	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&isolates->by_heap, slot));) {
		uint64_t heap = slot->key;

		if (heap < mapping->start || heap >= mapping->end)
			continue;
		range.start = MIN(range.start, heap - MIN(heap - mapping->start, FARTHEST_TRACE));
		range.end = MAX(range.end, heap + MIN(mapping->end - heap, FARTHEST_TRACE));
	}
	if (range.end)
		g_array_append_val(traces->ranges, range);
}

static void begin_search(struct deopt_traces *traces, const struct v8_isolates *isolates)
{
	g_autoptr(GArray) mappings = process_mappings(remote_pid(traces->heap->reader), NULL);
	uint64_t first = 0, last = 0;

	traces->is_wanted = false;
	for (guint i = 0; mappings && i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (mapping->protection & PROT_EXEC && path_is_anonymous(mapping->path)) {
			first = first ?: mapping->start;
			last = mapping->end;
		} else {
			add_ranges(traces, mapping, isolates);
		}
	}
	/* Code goes on being added beside what is there. */
	traces->code_start = first - MIN(first, CODE_RANGE_SIZE);
	traces->code_size = last + CODE_RANGE_SIZE - traces->code_start;
}

static void search_step(struct deopt_traces *traces, uint64_t *words)
{
	struct range *range = &g_array_index(traces->ranges, struct range, traces->ranges->len - 1);
	size_t size = MIN(range->end - range->start, (STEP_WORDS + TRACE_WORDS) * sizeof(*words));
	size_t count =
		remote_read_some(traces->heap->reader, range->start, words, size) / sizeof(*words);
	struct deopt_trace trace;

	for (size_t i = 0; i + TRACE_WORDS <= count; i++) {
		if (may_be_trace(traces, words + i) && read_trace(traces, words + i, &trace))
			remember(traces, range->start + i * sizeof(*words), range->mapping);
	}
	range->start += STEP_WORDS * sizeof(*words);
	if (range->start >= range->end)
		g_array_set_size(traces->ranges, traces->ranges->len - 1);
}

static bool may_begin_search(struct deopt_traces *traces, bool is_wanted)
{
	uint64_t now = clock_now();

	traces->paid_until = MAX(traces->paid_until, now - MIN(now, MOST_SAVED * COST_FACTOR));
	if (traces->paid_until > now ||
	    (!is_wanted && now < MAX(traces->last_search, traces->last_trace) + traces->pause))
		return false;
	traces->pause = CLAMP(traces->pause * 2, SHORTEST_PAUSE, LONGEST_PAUSE);
	traces->last_search = now;
	return true;
}

void deopt_traces_search(struct deopt_traces *traces, const struct v8_isolates *isolates,
			 bool is_wanted)
{
	const struct budget *budget = remote_budget(traces->heap->reader);

	/* While traces keep coming, one that is missing has been overwritten by the next. */
	traces->is_wanted |= is_wanted && clock_now() - traces->last_trace > SHORTEST_PAUSE;
	if (!isolates->by_heap.count || budget_is_spent(budget) ||
	    (!traces->ranges->len && !may_begin_search(traces, traces->is_wanted)))
		return;

	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
	g_autofree uint64_t *words = g_new(uint64_t, STEP_WORDS + TRACE_WORDS);

	if (!traces->ranges->len)
		begin_search(traces, isolates);
	for (int i = 0; i < STEPS_PER_TURN && traces->ranges->len && !budget_is_spent(budget); i++)
		search_step(traces, words);
	traces->paid_until += (clock_read(CLOCK_THREAD_CPUTIME_ID) - start) * COST_FACTOR;
}

void deopt_traces_look(struct deopt_traces *traces, trace_handler *handler, void *context)
{
	uint64_t now = clock_now();

	for (struct place *place = traces->places; place < traces->places + MOST_PLACES; place++) {
		if (place->address)
			look_at(traces, place, now, handler, context);
		follow_list(traces, place);
	}
	traces->last_look = now;
}
