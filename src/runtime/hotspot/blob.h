/* One piece of code in the code cache: a compiled method, a stub or the interpreter. */
#pragma once

#include "code/sighting.h"
#include "runtime/hotspot/frame.h"
#include "runtime/hotspot/vm.h"

/* Tells a blob from the next one at its address. It has no padding, so memcmp() compares two. */
struct blob_identity {
	uint64_t name;
	uint64_t size;
	uint64_t method; /* 0 for a stub, like the rest */
	uint64_t compile_id;
	uint64_t level;
};

enum blob_contents {
	BLOB_ONE_BODY,
	BLOB_LISTED_STUBS,
	BLOB_ADAPTERS,
	BLOB_DISPATCH_STUBS,
};

struct hotspot_blob {
	uint64_t address;
	struct vm_struct header;
	struct blob_identity identity;
	uint64_t code;
	uint32_t code_size;
	enum code_tier tier;
	enum blob_contents contents;
	struct hotspot_frame frame;
};

enum blob_state {
	BLOB_UNFINISHED, /* the JVM is still writing it */
	BLOB_NO_CODE,	 /* a compiler's work space, or a method that will never run again */
	BLOB_READY,
};

/*
 * Fills in the rest from `address` and `header`. `room` is the space that the heap gave it, and
 * `name` the string that the header's name field points to.
 */
enum blob_state hotspot_blob_parse(const struct hotspot_vm *vm, struct hotspot_blob *blob,
				   uint64_t room, const char *name);

/* False for a compiled method that claims to be in use, while its Method does not point to it. */
bool hotspot_blob_is_installed(const struct hotspot_vm *vm, const struct hotspot_blob *blob);
