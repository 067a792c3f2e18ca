/* Puts the eBPF programs that samples land in into the recording, with their code and lines. */
#pragma once

#include "machine/machine.h"
#include "record/sink.h"
#include "runtime/bpf/tracker.h"

/* A tracker whose sightings go to the sink as notes. `clock` is that of the samples. */
struct bpf_tracker *bpf_capture_tracker(const struct record_sink *sink, clockid_t clock);

/* Asks it for the sample's kernel addresses that lie outside the kernel's own image. */
void bpf_capture_sample(struct bpf_tracker *tracker, const struct machine *machine,
			const struct perf_sample *sample);
