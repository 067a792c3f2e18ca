/*
 * Puts the eBPF programs that samples land in into the recording, with their code and lines.
 *
 * The kernel announces only the programs that a sampled thread loads, and may not let us read any.
 * So there are two sources: announcements give names and exact times, and the list of loaded
 * programs gives everything else, for programs that are still there when a sample arrives.
 */
#pragma once

#include "machine/machine.h"
#include "record/sink.h"

#include <time.h>

struct bpf_watch;

/* `clock` is the samples'. */
struct bpf_watch *bpf_watch_create(const struct machine *machine, const struct record_sink *sink,
				   clockid_t clock);
void bpf_watch_destroy(struct bpf_watch *watch);

/* Call it after draining the rings, and before passing on what they held. */
void bpf_watch_step(struct bpf_watch *watch);

/* Records and samples, together in time order. */
void bpf_watch_see(struct bpf_watch *watch, const struct perf_record *record);
void bpf_watch_sample(struct bpf_watch *watch, const struct perf_sample *sample);
