/* A list of compilations, with their samples: what `methods` prints and `disasm` chooses from. */
#pragma once

#include "code/name_fit.h"
#include "code/timeline.h"
#include "profile/replay.h"

/* The samples of a function that was inlined into a compilation. */
struct inlined_samples {
	struct routine *function;
	uint64_t samples;
	struct inlined_samples *next;
};

/* One compilation. Its patched versions are folded into it. */
struct method {
	struct code_body body; /* the first version that has bytes, with the times of them all */
	struct timeline *timeline;
	uint64_t samples;
	uint64_t first_sample;
	uint64_t last_sample;
	struct inlined_samples *inlined; /* they last as long as the replay */
	/*
	 * Where it was chosen for a function that is inlined into it: that one's name and samples.
	 */
	const char *chosen_for;
	uint64_t chosen_samples;
};

enum method_order {
	ORDER_ADDRESS,
	ORDER_SIZE, /* the largest first */
	ORDER_TIER,
	ORDER_NAME,
	ORDER_SAMPLES, /* the hottest first */
	ORDER_TIME,
};

/* An empty array of struct method. */
GArray *method_list_create(void);

/* Takes an array such as body_cache_list() gives. The cache must outlive the list. */
void method_list_add(GArray *methods, struct timeline *timeline, const GPtrArray *bodies);

/* Plays the recording to its end, and adds the bodies of every process and of the kernel. */
bool method_list_add_recording(GArray *methods, struct replay *replay, GError **error);

/*
 * Keeps those that fit a name best; see name_fit(). A compilation also fits by an inlined function
 * that has samples in it. If nothing fits so, any inlined function counts.
 */
void method_list_keep_named(GArray *methods, const char *name);

/* How well a name fits the best of them, leaving inlined functions aside. */
enum name_fit method_list_fit(const GArray *methods, const char *name);

/* Keeps those that have a byte from `first` to `last`. */
void method_list_keep_within(GArray *methods, uint64_t first, uint64_t last);

void method_list_keep_processes(GArray *methods, const int *pids, size_t count);

void method_list_sort(GArray *methods, enum method_order order);
