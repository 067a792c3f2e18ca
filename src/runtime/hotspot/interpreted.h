/*
 * Names the methods that the interpreter runs. The identity of each is the address of its Method.
 */
#pragma once

#include "base/intmap.h"
#include "code/sighting.h"
#include "runtime/hotspot/vm.h"

/* A zeroed struct is ready. */
struct interpreted_methods {
	struct intmap known;
};

void interpreted_methods_deinit(struct interpreted_methods *methods);

/* Reports the method at an address, if there is one and it is news. */
void interpreted_methods_check(struct interpreted_methods *methods, const struct hotspot_vm *vm,
			       uint64_t address, const struct sighting_sink *sink);
