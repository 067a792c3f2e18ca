/* A list of compilations, with their samples: what `methods` prints and `disasm` chooses from. */
#pragma once

#include "jit/timeline.h"
#include "profile/replay.h"

/* One compilation. Its patched versions are folded into it. */
struct method {
	struct code_body body; /* the first version that has bytes, with the times of them all */
	struct timeline *timeline;
	uint64_t samples;
	uint64_t first_sample;
	uint64_t last_sample;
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

/* Takes an array such as timeline_bodies() gives. The timeline must outlive the list. */
void method_list_add(GArray *methods, struct timeline *timeline, const GPtrArray *bodies);

/* Plays the recording to its end, and adds the bodies of every process and of the kernel. */
bool method_list_add_recording(GArray *methods, struct replay *replay, GError **error);

/* Keeps those that fit a name best; see name_fit(). */
void method_list_keep_named(GArray *methods, const char *name);

/* Keeps those that have a byte from `first` to `last`. */
void method_list_keep_within(GArray *methods, uint64_t first, uint64_t last);

void method_list_keep_processes(GArray *methods, const int *pids, size_t count);

void method_list_sort(GArray *methods, enum method_order order);
