/*
 * Follows the kernel's eBPF programs, and reports their functions as sightings.
 *
 * It has two sources. The kernel's announcements give names and exact times, but only for the
 * programs that a sampled thread loads. The list of loaded programs gives the others, and the code
 * and lines of all, but reading it needs privileges and a program that is still there.
 */
#pragma once

#include "base/error.h"
#include "code/sighting.h"
#include "perfdata/record.h"

#include <time.h>

enum bpf_reporting {
	/* For a finished recording: each announcement is reported, and the kernel is not asked. */
	BPF_REPORT_ANNOUNCED,
	/* For a running kernel: only what bpf_tracker_report_at() or _report_all() asks for. */
	BPF_REPORT_ON_DEMAND,
};

struct bpf_tracker;

/* All times are on `clock`. The sink is copied. */
struct bpf_tracker *bpf_tracker_create(enum bpf_reporting reporting, clockid_t clock,
				       const struct sighting_sink *sink);
void bpf_tracker_destroy(struct bpf_tracker *tracker);

/* Takes records in time order, and passes over those that announce no eBPF code. */
void bpf_tracker_see(struct bpf_tracker *tracker, const struct perf_record *record);

/*
 * Reports the end of the reported programs that have been unloaded. The list of programs is read at
 * most once between two calls, so a recorder calls it after draining its rings.
 */
void bpf_tracker_step(struct bpf_tracker *tracker);

/* Reports the function that was at an address at a time, unless it has been reported. */
void bpf_tracker_report_at(struct bpf_tracker *tracker, uint64_t address, uint64_t time);

/* Reports every loaded function that has not been. Fails where programs may not be read. */
bool bpf_tracker_report_all(struct bpf_tracker *tracker, GError **error);
