#include "runtime/hotspot/survey.h"

#include "base/clock.h"
#include "base/compare.h"
#include "base/pack.h"
#include "runtime/hotspot/codelets.h"
#include "runtime/hotspot/method.h"
#include "runtime/hotspot/scopes.h"
#include "runtime/hotspot/stubs.h"

#define WALK_TIME_PER_POLL (300 * MICROSECOND)
/*
 * A walk is followed by a pause of about 300 times its cost. These are the pauses for each block.
 */
#define PAUSE_PER_READ (900 * MICROSECOND)
#define PAUSE_PER_SKIP (15 * MICROSECOND)
/*
 * One blob can replace another without changing the heap's header. So a sampled blob is read again
 * in every turn, and only once the header has stayed the same for CALM_TIME, every TRUST_TIME.
 */
#define CALM_TIME (2 * SECOND)
#define TRUST_TIME (100 * MILLISECOND)
/*
 * If turns lie further apart than LONGEST_GAP, other code may have come and gone in memory that is
 * being reused. What a turn finds there then stands only for REACH before and after it.
 */
#define LONGEST_GAP (50 * MILLISECOND)
#define REACH (10 * MILLISECOND)

/* Spans tile the heap. Each is a blob that we reported, or a stretch without one. */
struct span {
	uint64_t start;
	uint64_t end;
	uint64_t valid; /* the last time at which it is known to have been so */
	uint64_t read;
	uint64_t code; /* 0: no blob */
	struct blob_identity identity;
	uint64_t absent, seen; /* as reported */
	bool reused;	       /* a blob has been removed from it */
	bool detailed;	       /* its lines were reported too */
	GArray *stubs; /* of struct hotspot_stub, where those were reported instead of the blob */
};

/* A quick walk reads only the spans without a blob, where most new code goes. */
struct walk {
	bool thorough;
	bool wanted;
	bool is_retry;	   /* the last try at this position was cut off by the budget */
	uint64_t position; /* 0: not under way */
	uint64_t pause;
	uint64_t not_before;
};

struct heap_survey {
	const struct hotspot_vm *vm;
	struct survey_shared *shared;
	struct code_heap heap;
	GTree *spans; /* of struct span, as key and as value */
	struct walk quick, thorough;
	bool is_completing;		/* the thorough walk is that of a complete look */
	uint64_t changed;		/* when we last found the heap changed */
	uint64_t calm_from, calm_until; /* the last period in which it did not change */
	/* The string behind the last blob's name field: nearly always "nmethod". */
	uint64_t name_address;
	char *name;
	uint64_t previous_turn;
	/* Of the current poll. */
	uint64_t now;
	const struct sighting_sink *sink;
};

static int compare_spans(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return compare_u64(((const struct span *)a)->start, ((const struct span *)b)->start);
}

static void free_span(void *item)
{
	struct span *span = item;

	g_clear_pointer(&span->stubs, g_array_unref);
	g_free(span);
}

static struct span *add_span(struct heap_survey *survey, uint64_t start, uint64_t end,
			     uint64_t valid)
{
	struct span *span = g_new0(struct span, 1);

	*span = (struct span){ .start = start, .end = end, .valid = valid, .read = valid };
	g_tree_insert(survey->spans, span, span);
	return span;
}

struct heap_survey *heap_survey_create(const struct hotspot_vm *vm, const struct code_heap *heap,
				       uint64_t since, struct survey_shared *shared)
{
	struct heap_survey *survey = g_new0(struct heap_survey, 1);

	survey->vm = vm;
	survey->shared = shared;
	survey->heap = *heap;
	survey->spans = g_tree_new_full(compare_spans, NULL, free_span, NULL);
	survey->thorough.thorough = true;
	add_span(survey, heap->start, heap->limit, since);
	return survey;
}

void heap_survey_destroy(struct heap_survey *survey)
{
	g_tree_destroy(survey->spans);
	g_free(survey->name);
	g_free(survey);
}

static int locate(const void *key, const void *wanted)
{
	const struct span *span = key;
	uint64_t address = *(const uint64_t *)wanted;

	return address < span->start ? -1 : address >= span->end;
}

/* NULL outside the heap. */
static struct span *span_at(const struct heap_survey *survey, uint64_t address)
{
	return g_tree_search(survey->spans, locate, &address);
}

static uint64_t valid_until(const struct heap_survey *survey, const struct span *span)
{
	return span->valid >= survey->calm_from ? MAX(span->valid, survey->calm_until)
						: span->valid;
}

static void report_gone(const struct heap_survey *survey, const struct span *span, uint64_t time)
{
	if (span->code && !span->stubs)
		survey->sink->vanished(survey->sink->context, span->code, time);
	for (guint i = 0; span->stubs && i < span->stubs->len; i++)
		survey->sink->vanished(survey->sink->context,
				       g_array_index(span->stubs, struct hotspot_stub, i).start,
				       time);
}

/*
 * Puts a new span where a block was found. Its `absent` is the last time at which something else
 * lay in any part of it.
 */
static struct span *replace_spans(struct heap_survey *survey, const struct heap_block *block)
{
	bool is_late = survey->now - survey->previous_turn > LONGEST_GAP;
	uint64_t absent = 0, gone = is_late ? survey->previous_turn + REACH : clock_now();
	bool reused = false;

	for (uint64_t at = block->start; at < block->end;) {
		struct span *found = span_at(survey, at);
		struct span old = *found;
		uint64_t valid = valid_until(survey, found);

		/* It may have been replaced while it was only trusted. */
		if (old.code)
			valid -= MIN(valid - old.read, TRUST_TIME);
		report_gone(survey, found, MAX(gone, old.seen + 1));
		g_tree_remove(survey->spans, found);
		reused |= old.code || old.reused;
		if (old.start < block->start)
			add_span(survey, old.start, block->start, valid)->reused = reused;
		if (old.end > block->end)
			add_span(survey, block->end, old.end, valid)->reused = reused;
		absent = MAX(absent, valid);
		at = old.end;
	}

	struct span *span = add_span(survey, block->start, block->end, survey->now);

	span->absent = reused && is_late ? MAX(absent, survey->now - REACH) : absent;
	span->reused = reused;
	return span;
}

static enum blob_state read_blob(struct heap_survey *survey, const struct heap_block *block,
				 struct hotspot_blob *blob)
{
	const struct hotspot_vm *vm = survey->vm;

	if (!block->blob)
		return BLOB_NO_CODE;
	blob->address = block->blob;
	memset(&blob->header, 0, sizeof(blob->header));
	/* A stub's header is shorter, and may be the last thing that is mapped. */
	remote_read_some(vm->access.reader, blob->address, blob->header.bytes,
			 vm_value(vm, VM_NMETHOD_SIZEOF));

	uint64_t name_address = vm_field(vm, &blob->header, VM_BLOB_NAME);

	if (name_address != survey->name_address || !survey->name) {
		g_free(survey->name);
		survey->name = vm_string(vm, name_address);
		survey->name_address = name_address;
	}
	return hotspot_blob_parse(vm, blob, block->end - block->blob, survey->name);
}

/*
 * Whether the block at `start` holds the blob of this identity, which is then read. It never uses
 * cached pages, since its purpose is to see a change.
 */
static bool holds(struct heap_survey *survey, uint64_t start, struct blob_identity identity,
		  struct hotspot_blob *blob)
{
	struct heap_block block;

	vm_refresh(survey->vm);
	return code_heap_read_block(survey->vm, &survey->heap, start, &block) &&
	       read_blob(survey, &block, blob) == BLOB_READY &&
	       memcmp(&identity, &blob->identity, sizeof(identity)) == 0;
}

static void count_reading(struct reading_tally *tally, bool understood)
{
	tally->understood += understood;
	tally->misread += !understood;
}

/* Reports those of a blob's stubs that are news. */
static void report_stubs(struct heap_survey *survey, struct span *span,
			 const struct hotspot_blob *blob, uint64_t sampled)
{
	span->stubs = span->stubs ?: hotspot_stubs_create();

	guint reported = span->stubs->len;

	hotspot_stubs_add(span->stubs, survey->vm, &survey->shared->stub_list, blob, survey->name,
			  sampled);
	for (guint i = reported; i < span->stubs->len; i++) {
		const struct hotspot_stub *stub =
			&g_array_index(span->stubs, struct hotspot_stub, i);
		struct hotspot_frame frame = { stub->kind, .complete_offset = -1 };
		struct code_details details = { .function = stub->function ?: stub->symbol,
						.unwind = (const uint8_t *)&frame,
						.unwind_size = sizeof(frame) };

		survey->sink->appeared(survey->sink->context,
				       &(struct sighting){
					       .address = stub->start,
					       .size = (uint32_t)(stub->end - stub->start),
					       .origin = ORIGIN_HOTSPOT,
					       .tier = TIER_STUB,
					       .absent = span->absent,
					       .seen = span->seen,
					       .symbol = stub->symbol,
					       .details = &details,
				       });
	}
}

/*
 * Reports a blob, as `known` or else as new, unless it changes while its names are being read.
 * `sampled` is the address in it that was hit, or 0. Only then are its lines read.
 */
static bool report(struct heap_survey *survey, const struct heap_block *block,
		   struct hotspot_blob *blob, struct span *known, uint64_t sampled)
{
	const struct hotspot_vm *vm = survey->vm;
	bool compiled = blob->identity.method != 0;
	scoped(hotspot_method) method =
		compiled ? hotspot_method_read(vm, blob->identity.method) : NULL;
	__attribute__((cleanup(arena_deinit))) struct arena strings = { 0 };
	g_autoptr(GArray) lines =
		method && sampled ? hotspot_scopes_read(vm, blob, &strings) : NULL;
	g_autoptr(GByteArray) unwind = g_byte_array_new();

	pack_bytes(unwind, &blob->frame, sizeof(blob->frame));
	if (blob->frame.codelets_start)
		hotspot_codelets_read(vm, blob, unwind);
	if (!holds(survey, block->start, blob->identity, blob))
		return false;
	if (compiled)
		count_reading(&survey->shared->names, method);
	if (compiled && !method)
		return false;
	if (method && sampled)
		count_reading(&survey->shared->lines, lines);

	struct span *span = known ? known : replace_spans(survey, block);
	struct code_details details = {
		.function = method ? method->lambda ?: method->function : survey->name,
		.lines = lines ? (const void *)lines->data : NULL,
		.line_count = lines ? lines->len : 0,
		.unwind = unwind->data,
		.unwind_size = unwind->len,
	};

	span->code = blob->code;
	span->identity = blob->identity;
	span->seen = known ? known->seen : clock_now();
	/* Only a sample shows that the JVM has finished generating the interpreter. */
	span->detailed = sampled || (!compiled && !blob->frame.codelets_start);
	if (blob->contents != BLOB_ONE_BODY) {
		report_stubs(survey, span, blob, sampled);
		return true;
	}
	survey->sink->appeared(survey->sink->context,
			       &(struct sighting){
				       .address = blob->code,
				       .size = blob->code_size,
				       .origin = ORIGIN_HOTSPOT,
				       .tier = blob->tier,
				       .absent = span->absent,
				       .seen = span->seen,
				       .symbol = method ? method->symbol : survey->name,
				       .details = &details,
			       });
	return true;
}

/* Whether all that a sample at this address needs has been reported. */
static bool describes(const struct span *span, uint64_t address)
{
	return span->stubs ? hotspot_stubs_cover(span->stubs, address) : span->detailed;
}

/* Whether the blob of a span is still there. */
static bool confirm(struct heap_survey *survey, struct span *span, uint64_t sampled)
{
	struct hotspot_blob blob;

	if (!span->code || !holds(survey, span->start, span->identity, &blob))
		return false;
	span->valid = span->read = survey->now;
	if (sampled ? !describes(span, sampled) : span->stubs != NULL)
		report(survey, &(struct heap_block){ .start = span->start }, &blob, span, sampled);
	return true;
}

/* Brings the span at an address up to date. Gives the end of its block, or 0 to try again later. */
static uint64_t inspect(struct heap_survey *survey, uint64_t address, bool sampled)
{
	struct span *span = span_at(survey, address);
	struct heap_block block;
	struct hotspot_blob blob;

	if (confirm(survey, span, sampled ? address : 0))
		return span->end;
	vm_refresh(survey->vm);
	if (!code_heap_find(survey->vm, &survey->heap, address, &block))
		return 0;

	/* The block may start in a blob that we know, when the heap changed between two reads. */
	span = span_at(survey, block.start);
	if (address >= span->end && confirm(survey, span, 0))
		return 0;

	enum blob_state state = read_blob(survey, &block, &blob);

	if (vm_is_cut_off(survey->vm))
		return 0;
	if (state == BLOB_NO_CODE)
		replace_spans(survey, &block);
	else if (state == BLOB_UNFINISHED ||
		 !(sampled || hotspot_blob_is_installed(survey->vm, &blob)) ||
		 !report(survey, &block, &blob, NULL, sampled ? address : 0))
		survey->quick.wanted = survey->thorough.wanted = true;
	return block.end;
}

void heap_survey_check(struct heap_survey *survey, uint64_t address)
{
	if (address < survey->heap.start || address >= survey->heap.limit)
		return;

	struct span *span = span_at(survey, address);
	bool is_trusted = survey->now - survey->changed > CALM_TIME &&
			  valid_until(survey, span) == survey->now &&
			  survey->now - span->read < TRUST_TIME;

	if (describes(span, address) && (span->read == survey->now || is_trusted))
		span->valid = survey->now;
	else
		inspect(survey, address, true);
}

bool heap_survey_read_blob(struct heap_survey *survey, uint64_t address, struct hotspot_blob *blob)
{
	struct heap_block block;

	return address >= survey->heap.start && address < survey->heap.limit &&
	       code_heap_find(survey->vm, &survey->heap, address, &block) &&
	       read_blob(survey, &block, blob) == BLOB_READY;
}

static void walk_step(struct heap_survey *survey, struct walk *walk)
{
	struct span *span = span_at(survey, walk->position);

	if (span->code && (!walk->thorough || span->valid >= survey->changed)) {
		walk->position = span->end;
		walk->pause += PAUSE_PER_SKIP;
		return;
	}

	uint64_t span_end = span->end;
	uint64_t end = inspect(survey, walk->position, false);

	if (vm_is_cut_off(survey->vm) && !walk->is_retry) {
		walk->is_retry = true;
		return;
	}
	walk->is_retry = false;
	walk->wanted |= !end;
	walk->position = end ? end : span_end;
	if (walk->thorough || !span_at(survey, walk->position - 1)->code)
		walk->pause += PAUSE_PER_READ;
}

static void walk_on(struct heap_survey *survey, struct walk *walk, uint64_t deadline)
{
	if (!walk->position) {
		if (!walk->wanted || survey->now < walk->not_before)
			return;
		*walk = (struct walk){ .thorough = walk->thorough, .position = survey->heap.start };
	}
	do
		walk_step(survey, walk);
	while (walk->position < survey->heap.limit && clock_now() < deadline);
	if (walk->position >= survey->heap.limit) {
		walk->position = 0;
		walk->not_before = survey->now + walk->pause;
	}
}

void heap_survey_begin_turn(struct heap_survey *survey, const struct jit_poll *poll)
{
	bool starts_complete_look = poll->complete && !poll->resumed;

	survey->previous_turn = survey->now;
	survey->now = clock_now();
	survey->sink = poll->sink;
	vm_refresh(survey->vm);
	if (code_heap_changed(survey->vm, &survey->heap) || starts_complete_look ||
	    vm_is_cut_off(survey->vm)) {
		survey->changed = survey->now;
		survey->quick.wanted = survey->thorough.wanted = true;
	} else {
		survey->calm_from = survey->changed;
		survey->calm_until = survey->now;
	}
	survey->is_completing &= !starts_complete_look;
}

bool heap_survey_walk(struct heap_survey *survey, const struct jit_poll *poll)
{
	if (!poll->complete) {
		uint64_t deadline = MIN(clock_now() + WALK_TIME_PER_POLL, poll->budget->deadline);

		walk_on(survey, &survey->quick, deadline);
		walk_on(survey, &survey->thorough, deadline);
		return false;
	}
	if (!survey->is_completing)
		survey->thorough =
			(struct walk){ .thorough = true, .position = survey->heap.start };
	survey->is_completing = true;
	if (survey->thorough.position)
		walk_on(survey, &survey->thorough, poll->budget->deadline);
	return !survey->thorough.position;
}
