/* A process's mappings. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct process_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint32_t protection; /* PROT_ bits */
	bool shared;
	const char *path; /* as the kernel's sampling records have it: "//anon" for none */
};

/* The CPU time for reading one process's mappings. It covers the kernel's default of 65,530. */
#define MAPPINGS_BUDGET (200 * MILLISECOND)

/*
 * An array of struct process_mapping in address order, which owns the paths. Reading stops after
 * `time` of CPU time; the array then has only the lowest mappings, and `*is_whole` is false.
 */
GArray *process_mappings_within(pid_t pid, uint64_t time, bool *is_whole, GError **error);

/* All mappings. Fails with ERROR_UNSUPPORTED where they take more than MAPPINGS_BUDGET. */
GArray *process_mappings(pid_t pid, GError **error);

/* Whether code under this path was put there at run time, rather than loaded from a file. */
bool path_is_anonymous(const char *path);
