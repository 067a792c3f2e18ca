/* Names the generated code in a recording by perf, from the maps and dumps still on disk. */
#pragma once

#include "machine/machine.h"

struct disk_names;

/*
 * `meta` tells which clock the samples are on. A recording that has names of its own sets
 * `only_given`, and then only the file in `options` is read.
 */
struct disk_names *disk_names_create(const struct perf_meta *meta,
				     const struct symbol_options *options, bool only_given,
				     struct notices *notices);
void disk_names_destroy(struct disk_names *names);

/* Takes the body of a TIME_CONV record. */
void disk_names_set_cycle_rate(struct disk_names *names, struct cursor body);

/* Reads the process's perf map, and any unannounced jitdump, into its timeline, the first time that
 * it is asked. */
void disk_names_find_map(struct disk_names *names, struct process *process);

void disk_names_add_dump(struct disk_names *names, struct process *process, const char *path);
