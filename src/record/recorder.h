/* Samples a target and follows its generated code, step by step, into a sink. */
#pragma once

#include "base/scoped.h"
#include "kernel/sampling.h"
#include "machine/dso.h"
#include "record/sink.h"

struct recorder_options {
	struct sampling_options sampling;
	struct sampling_target target; /* its `workload` is the recorder's to set */
	char **command;		       /* the workload; NULL or empty for none */
	char **argv;		       /* our own command line, for the header */
	uint64_t delay_ms;
	const char *perf_map; /* one more map or dump, or NULL */
	bool no_jit_env;
	/* For top, which reads native code itself: that is not kept, and dead code is
	 * forgotten. */
	bool for_top;
};

struct recorder_totals {
	uint64_t samples;
	uint64_t lost;
	int status; /* the exit status of the run */
};

struct recorder;

/* Forks the workload and opens the events. Nothing runs yet. `options` must outlive the result. */
struct recorder *recorder_create(const struct recorder_options *options, struct notices *notices,
				 GError **error);

/* Ends a workload that still runs. */
void recorder_destroy(struct recorder *recorder);
DEFINE_SCOPED(recorder, recorder_destroy)

/* The events and features. recorder_finish() adds more. */
struct perf_meta *recorder_meta(struct recorder *recorder);

/* Starts sampling, and lets the workload run. */
bool recorder_start(struct recorder *recorder, const struct record_sink *sink, GError **error);

/* After the start, from any thread: a descriptor for a file that has been sampled, or -1. */
int recorder_open_file(struct recorder *recorder, const struct dso *dso);

/*
 * Waits 10 ms at most, or until `wake_fd` is readable (-1 for none), and passes on what has
 * happened. Returns false once the run is over.
 */
bool recorder_step(struct recorder *recorder, int wake_fd);

/*
 * For when the output has failed with `cause`. Nothing more goes to the sink, and the call returns
 * when the run would have ended. A workload is so left to finish, and is still cleaned up after.
 */
void recorder_abandon(struct recorder *recorder, const char *cause);

/* Stops sampling, and passes on all that is left. */
struct recorder_totals recorder_finish(struct recorder *recorder);
