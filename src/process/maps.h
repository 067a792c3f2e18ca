/* A process's mappings. */
#pragma once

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

/* An array of struct process_mapping in address order, which owns the paths. */
GArray *process_mappings(pid_t pid, GError **error);

/* Whether code under this path was put there at run time, rather than loaded from a file. */
bool path_is_anonymous(const char *path);
