/*
 * The references of the Z collector. They hold some bits of its own, and when it moves an object it
 * leaves the references to it as they are, until the program or its next cycle comes across them.
 */
#pragma once

#include "runtime/hotspot/vm.h"

struct zgc {
	bool generational;
	uint64_t globals;
	uint64_t forwarding_tables[2]; /* of the old or only generation, and of the young one */
};

void zgc_init(struct zgc *zgc, const struct hotspot_vm *vm, bool generational);

/* Where the object is now. */
uint64_t zgc_object(const struct zgc *zgc, const struct hotspot_vm *vm, uint64_t reference);
