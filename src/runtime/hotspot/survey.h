/*
 * Keeps up with one heap of the code cache, and reports the blobs that come and go.
 *
 * Sampled addresses are checked at once. The rest is found by walking the heap, only after it has
 * changed, a little in each poll, and with pauses that keep the cost to a fraction of a percent.
 */
#pragma once

#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/stub_list.h"
#include "runtime/runtime.h"

struct heap_survey;

/* How often something could be read from a blob that stayed in place meanwhile. */
struct reading_tally {
	uint64_t understood;
	uint64_t misread;
};

/* What the surveys of one JVM have in common. A zeroed struct is ready. */
struct survey_shared {
	struct reading_tally names, lines;
	struct stub_list stub_list;
};

/*
 * `since` is a time at which the heap held nothing, or 0. `vm` and `shared` must outlive the
 * result.
 */
struct heap_survey *heap_survey_create(const struct hotspot_vm *vm, const struct code_heap *heap,
				       uint64_t since, struct survey_shared *shared);
void heap_survey_destroy(struct heap_survey *survey);

/* Comes before the two functions below in each turn, and says where they report. */
void heap_survey_begin_turn(struct heap_survey *survey, const struct jit_poll *poll);

/* Reports the blob at a sampled address, with its lines. The address may be in another heap. */
void heap_survey_check(struct heap_survey *survey, uint64_t address);

/*
 * Reads the blob that holds an address, without reporting it. The address may be in another heap.
 */
bool heap_survey_read_blob(struct heap_survey *survey, uint64_t address, struct hotspot_blob *blob);

/* Walks on. In a complete look it gives whether it has reached the end of the heap. */
bool heap_survey_walk(struct heap_survey *survey, const struct jit_poll *poll);
