#include "runtime/v8/deopt/watch.h"

#include "remote/memory.h"
#include "runtime/v8/deopt/exits.h"
#include "runtime/v8/deopt/release.h"
#include "runtime/v8/deopt/traces.h"
#include "runtime/v8/sightings.h"

/* Most code that is thrown away goes soon, so each turn looks at both kinds. */
#define YOUNG_AGE SECOND

enum {
	LOOKS_PER_QUEUE = 2
};

struct watched {
	GList link;    /* its data is the struct itself */
	GQueue *queue; /* that it is in; NULL once nothing more can happen to it */
	struct sighting sighting;
	const struct v8_isolate *isolate;
	unsigned generation;
	uint64_t compilation;
	bool is_osr;
	guint epoch;   /* in which `mark` holds */
	uint64_t mark; /* its address */
	uint64_t discarded;
	bool is_explained;
};

struct deopt_watch {
	struct v8_heap *heap;
	struct script_cache *scripts;
	const struct deopt_release *release; /* without it, nothing is watched */
	struct deopt_reasons reasons;
	struct deopt_traces *traces;
	GHashTable *by_start;
	GQueue unseen; /* it has not been looked at yet */
	GQueue young;
	GQueue old;
	uint64_t last_marked; /* code whose mark was seen in the last turn, or 0 */
};

static void move_to(struct watched *watched, GQueue *queue)
{
	if (watched->queue)
		g_queue_unlink(watched->queue, &watched->link);
	watched->queue = queue;
	if (queue)
		g_queue_push_tail_link(queue, &watched->link);
}

static void free_watched(void *item)
{
	struct watched *watched = item;

	move_to(watched, NULL);
	g_free((char *)watched->sighting.symbol);
	g_free(watched);
}

struct deopt_watch *deopt_watch_create(struct v8_heap *heap, struct script_cache *scripts)
{
	struct deopt_watch *watch = g_new(struct deopt_watch, 1);

	*watch = (struct deopt_watch){
		heap,
		scripts,
		deopt_release_of(&heap->layout),
		.traces = deopt_traces_create(heap),
		.by_start = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_watched),
	};
	return watch;
}

void deopt_watch_destroy(struct deopt_watch *watch)
{
	g_hash_table_unref(watch->by_start);
	deopt_traces_destroy(watch->traces);
	deopt_reasons_deinit(&watch->reasons);
	g_free(watch);
}

struct deopt_reasons *deopt_watch_reasons(struct deopt_watch *watch)
{
	return &watch->reasons;
}

static uint64_t mark_of(const struct deopt_watch *watch, const struct v8_code *code)
{
	const struct deopt_release *release = watch->release;
	uint64_t holder = release->mark_holder
				  ? heap_field(watch->heap, code->object, release->mark_holder)
				  : code->object;

	return holder - 1 + release->mark_byte;
}

static bool is_marked(const struct deopt_watch *watch, uint64_t mark)
{
	uint8_t byte;

	return process_read_some(remote_pid(watch->heap->reader), mark, &byte, 1) == 1 &&
	       byte & watch->release->mark_mask;
}

void deopt_watch_add(struct deopt_watch *watch, const struct v8_isolate *isolate,
		     const struct v8_code *code, uint64_t function, uint64_t since)
{
	char *symbol =
		watch->release ? v8_code_symbol(watch->heap, watch->scripts, code, function) : NULL;

	if (!symbol)
		return;

	struct watched *watched = g_new(struct watched, 1);

	*watched = (struct watched){
		.link.data = watched,
		.sighting = { code->start, code->size, ORIGIN_V8, code->tier, since, clock_now(),
			      symbol },
		.isolate = isolate,
		.generation = isolate->generation,
		.compilation = v8_code_element(watch->heap, code, DEOPT_NUMBER),
		.is_osr = (int64_t)v8_code_element(watch->heap, code, DEOPT_OSR_OFFSET) >= 0,
		.epoch = v8_isolate_epoch(isolate),
		.mark = mark_of(watch, code),
	};
	g_hash_table_replace(watch->by_start, &watched->sighting.address, watched);
	move_to(watched, &watch->unseen);
}

void deopt_watch_remove(struct deopt_watch *watch, uint64_t start)
{
	g_hash_table_remove(watch->by_start, &start);
}

/* Where V8 has dropped the code's data, the number of the compilation has gone with it. */
static bool is_same(const struct deopt_watch *watch, const struct watched *watched,
		    const struct v8_code *code)
{
	uint64_t compilation = v8_code_element(watch->heap, code, DEOPT_NUMBER);

	return watched->generation == watched->isolate->generation &&
	       code->size == watched->sighting.size && code->tier == watched->sighting.tier &&
	       (compilation == watched->compilation ||
		(!compilation && watch->release->drops_data &&
		 watched->epoch == v8_isolate_epoch(watched->isolate)));
}

static void report(struct watched *watched, const struct jit_poll *poll,
		   struct code_discard discard)
{
	struct sighting sighting = watched->sighting;

	sighting.seen = clock_now();
	sighting.details = &(struct code_details){ .discard = &discard };
	discard.time = watched->discarded = watched->discarded ?: sighting.seen;
	poll->sink->appeared(poll->sink->context, &sighting);
	move_to(watched, NULL);
}

/* A collection may have moved the mark or freed the code, also during this turn. */
static void look_at(struct deopt_watch *watch, const struct jit_poll *poll, struct watched *watched)
{
	guint epoch = v8_isolate_epoch(watched->isolate);
	struct v8_code code;

	move_to(watched,
		clock_now() - watched->sighting.seen < YOUNG_AGE ? &watch->young : &watch->old);
	if (watched->isolate->has_ended)
		move_to(watched, NULL);
	if (watched->isolate->is_collecting ||
	    (watched->epoch == epoch && !is_marked(watch, watched->mark)))
		return;
	if (!v8_code_at(watch->heap, watched->sighting.address, &code) ||
	    !is_same(watch, watched, &code)) {
		if (!remote_is_cut_off(watch->heap->reader))
			move_to(watched, NULL);
		return;
	}
	watched->mark = mark_of(watch, &code);
	watched->epoch = epoch;
	if (!is_marked(watch, watched->mark))
		return;
	report(watched, poll, (struct code_discard){ 0 });
	watch->last_marked = code.start;
}

static void look_at_some(struct deopt_watch *watch, const struct jit_poll *poll, GQueue *queue,
			 guint most)
{
	for (guint left = MIN(queue->length, most); left && !budget_is_overdrawn(poll->budget);
	     left--)
		look_at(watch, poll, queue->head->data);
}

void deopt_watch_poll(struct deopt_watch *watch, const struct jit_poll *poll)
{
	guint most = poll->complete && !poll->resumed ? G_MAXUINT : LOOKS_PER_QUEUE;

	look_at_some(watch, poll, &watch->old, most);
	look_at_some(watch, poll, &watch->young, most);
	look_at_some(watch, poll, &watch->unseen, G_MAXUINT);
}

struct inquiry {
	struct deopt_watch *watch;
	const struct jit_poll *poll;
	void (*ask)(void *context, uint64_t start);
	void *context;
};

/*
 * Two kinds of exit keep the code, which may be thrown away later for some other reason: those that
 * V8 uses to replace a running function, and those after the loop that such code was made for.
 */
static void explain(struct deopt_watch *watch, const struct jit_poll *poll, struct watched *watched,
		    const struct deopt_trace *trace)
{
	g_autoptr(GArray) exits = deopt_exits_read(watch->heap, &trace->code);
	struct deopt_exit exit = deopt_exit_at(exits, trace->exit);
	struct code_discard discard = {
		.exit = trace->exit,
		.reason = deopt_reason_text(&watch->reasons, watch->heap, exit.reason),
	};

	if ((exit.reason >= 0 && (!discard.reason || strstr(discard.reason, "OSR"))) ||
	    (watched->is_osr && !trace->is_fresh))
		return;
	discard.line =
		deopt_exit_line(watch->heap, watch->scripts, &trace->code, &exit, &discard.file);
	watched->is_explained = !remote_is_cut_off(watch->heap->reader);
	if (watched->is_explained)
		report(watched, poll, discard);
}

static void take_trace(void *context, const struct deopt_trace *trace)
{
	const struct inquiry *inquiry = context;
	struct deopt_watch *watch = inquiry->watch;

	if (!is_marked(watch, mark_of(watch, &trace->code)))
		return;
	inquiry->ask(inquiry->context, trace->code.start);

	struct watched *watched = g_hash_table_lookup(watch->by_start, &trace->code.start);

	if (!watched || watched->isolate->is_collecting || !is_same(watch, watched, &trace->code))
		return;
	if (trace->is_eager && !watched->is_explained)
		explain(watch, inquiry->poll, watched, trace);
	if (!watched->discarded)
		report(watched, inquiry->poll, (struct code_discard){ 0 });
}

void deopt_watch_explain(struct deopt_watch *watch, const struct jit_poll *poll,
			 const struct v8_isolates *isolates,
			 void (*ask)(void *context, uint64_t start), void *context)
{
	if (!watch->release)
		return;
	deopt_traces_look(watch->traces, take_trace,
			  &(struct inquiry){ watch, poll, ask, context });

	const struct watched *last = g_hash_table_lookup(watch->by_start, &watch->last_marked);

	deopt_traces_search(watch->traces, isolates, last && !last->is_explained);
	watch->last_marked = 0;
}
