/*
 * Some blobs hold many stubs, and are filled over time. Each of those stubs is reported as a body
 * of its own, and the blob is not.
 */
#pragma once

#include "runtime/hotspot/blob.h"
#include "runtime/hotspot/stub_list.h"

struct hotspot_stub {
	uint64_t start, end;
	enum hotspot_frame_kind kind;
	char *symbol;
	const char *function; /* or NULL where it is the symbol */
};

/* An empty array of struct hotspot_stub, which owns the symbols. */
GArray *hotspot_stubs_create(void);

bool hotspot_stubs_cover(const GArray *stubs, uint64_t address);

/*
 * Appends those of a blob's stubs that `stubs` does not have yet. Unless the reader is cut off, the
 * array then covers `sampled`, if need be with a stretch that bears the blob's own name. `sampled`
 * may be 0.
 */
void hotspot_stubs_add(GArray *stubs, const struct hotspot_vm *vm, struct stub_list *list,
		       const struct hotspot_blob *blob, const char *blob_name, uint64_t sampled);
