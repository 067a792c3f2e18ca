/*
 * Looks at the addresses in each sample, and sends each new one to whoever will keep what is needed
 * to name it later: the follower for generated code, the archiver for the rest.
 */
#pragma once

#include "record/archiver.h"
#include "record/mapped_files.h"
#include "unwind/sample.h"

struct scout;

/* `archiver` may be NULL. */
struct scout *scout_create(struct machine *machine, struct follower *follower,
			   struct mapped_files *files, struct archiver *archiver);
void scout_destroy(struct scout *scout);

void scout_sample(struct scout *scout, const struct perf_sample *sample);

/* An address that the unwinder has found. With `with_code`, generated code there is copied. */
void scout_caller(struct scout *scout, struct process *process, uint64_t address, bool with_code);

/* For an unwinder of live processes. */
struct live_access scout_live_access(struct scout *scout);

/* An address that generated code seems to call. */
void scout_callee(struct scout *scout, struct process *process, uint64_t address);

/* Generated code can change, so the follower hears of an address again in each step. */
void scout_next_step(struct scout *scout);
