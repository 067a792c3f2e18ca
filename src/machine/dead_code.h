/* Forgets the generated code that a running process has replaced or unmapped. */
#pragma once

#include "machine/machine.h"

/* Whether so much has been added since the last time that forgetting is worth its cost. */
bool dead_code_is_likely(const struct process *process);

/*
 * Gives the process a new timeline, for the times after `time`. Whoever holds the old one can go on
 * using it. `process` may be the machine's kernel.
 */
void dead_code_forget(struct machine *machine, struct process *process, uint64_t time);
