/*
 * Repairs what the recording says about processes after the kernel has dropped records.
 *
 * Every process that ran during a loss is a suspect until it has been compared with /proc. Records
 * are made up for the forks, execs, names, mappings and exits that were missed. An address that
 * meant the same before and after keeps its names. For any other, a note says that its meaning is
 * unknown from the start of the loss to the comparison. That holds for all the addresses of a
 * process that has gone or may not be read.
 */
#pragma once

#include "record/drain.h"
#include "record/mapped_files.h"

struct repair_setup {
	struct machine *machine;
	struct mapped_files *files;
	const struct drain *drain; /* for the present time */
	const struct record_sink *sink;
	const struct recorded_event *tracker; /* the event that the new records belong to */
	pid_t workload;			      /* or 0 */
	/* Applies made-up records like any others, and empties the array. */
	void (*take)(void *context, GByteArray *records);
	void *context;
};

struct repair;

struct repair *repair_create(const struct repair_setup *setup);
void repair_destroy(struct repair *repair);

/* Call it before the records that were fetched with the loss are taken. */
void repair_add_loss(struct repair *repair, struct loss loss);

/* Takes each record but the samples, before the machine does. */
void repair_see(struct repair *repair, const struct perf_record *record);

void repair_sample(struct repair *repair, const struct perf_sample *sample);

/*
 * Compares suspects with /proc for a limited time, first those that were sampled. Call it when all
 * fetched records have been taken. With `last`, no sampled suspect is left unsettled.
 */
void repair_step(struct repair *repair, bool last);
