/* The JVM's -XX flags, from the table in which it lists them. */
#pragma once

#include "runtime/hotspot/vm.h"

enum hotspot_flag_name {
	FLAG_DEBUG_NON_SAFEPOINTS,
	FLAG_COMPRESSED_OOPS,
	FLAG_COMPRESSED_CLASS_POINTERS,
	FLAG_COMPACT_HEADERS,
	FLAG_ZGC,
	FLAG_GENERATIONAL_ZGC,
	FLAG_COUNT,
};

/* A flag of type bool. All is zero for one that this JVM does not have. */
struct hotspot_flag {
	uint64_t address; /* of its one byte */
	bool value;
	bool is_default; /* neither the user nor the JVM has set it */
};

/* It reads the name of each of the JVM's thousand flags. */
void hotspot_flags_read(const struct hotspot_vm *vm, struct hotspot_flag flags[FLAG_COUNT]);
