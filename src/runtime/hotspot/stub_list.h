/*
 * The JVM's list of its hand-written stubs, such as those that copy arrays. Its tables do not
 * describe the list, so it is looked for among the variables around one that they do describe.
 */
#pragma once

#include "runtime/hotspot/vm.h"

struct listed_stub {
	uint64_t start, end;
	char *name;
};

/* A zeroed struct is ready. */
struct stub_list {
	uint64_t variable; /* which points to the newest entry; 0 until it is found */
	unsigned searches;
};

/* An array of struct listed_stub, which owns the names. It is empty while the list is unknown. */
GArray *stub_list_read(struct stub_list *list, const struct hotspot_vm *vm);

/* Whether the search has been given up. */
bool stub_list_is_missing(const struct stub_list *list);
