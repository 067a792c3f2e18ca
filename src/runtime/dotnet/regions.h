/* Where in a process the runtime's code can lie, going by the executable mappings. */
#pragma once

#include "process/handle.h"
#include "process/maps.h"
#include "runtime/dotnet/bundle.h"

enum region_kind {
	REGION_OTHER,
	REGION_PRECOMPILED, /* an assembly's file */
	REGION_GENERATED,   /* the runtime's own memory, for compiled methods and stubs */
	REGION_ANONYMOUS,   /* it may be that too, or belong to something else in the process */
	REGION_UNPACKED,    /* the same, in a program whose precompiled code is unpacked there */
};

/* A zeroed struct is empty. */
struct regions {
	GArray *all;
	char *bundle_path; /* of a single-file program; or NULL */
	bool is_compressed;
	bool has_double_mapping;
};

void regions_deinit(struct regions *regions);

/* Whether the mapping is the runtime's library, or memory that only the runtime maps. */
bool mapping_shows_runtime(const struct process_mapping *mapping);

/* The single-file program that a mapping is of, or NULL. */
struct bundle *mapping_open_bundle(const struct process_mapping *mapping,
				   const struct process_handle *handle);

void regions_set_bundle(struct regions *regions, const struct bundle *bundle, const char *path);
void regions_add(struct regions *regions, const struct process_mapping *mapping);
enum region_kind regions_find(const struct regions *regions, uint64_t address);
