/*
 * Finds the function that owns some bytecode or baseline code. Neither points back to it, so this
 * goes through the functions of all scripts, and remembers what it has passed.
 */
#pragma once

#include "runtime/v8/code.h"

/* A zeroed struct is ready. */
struct owners {
	struct intmap functions; /* by the bytecode or the code that they had when they were seen */
	struct intmap lists;	 /* by Heap: where its root of all scripts is, or 1 for nowhere */
	GArray *roots;		 /* those places */
	/* Where the search that is under way goes on. */
	guint root;
	uint32_t scripts_done;
	uint32_t functions_done;
};

void owners_deinit(struct owners *owners);

/* Call it after a full collection. */
void owners_forget(struct owners *owners);

/*
 * Adds the isolate that has this page and this object to those that are searched. Gives the address
 * of its pointer to the list of its scripts, or 0.
 */
uint64_t owners_add_isolate(struct owners *owners, struct v8_heap *heap, const struct v8_page *page,
			    uint64_t object);

/* The function that has this bytecode or Code now, as far as the searches have shown; or 0. */
uint64_t owners_find(const struct owners *owners, struct v8_heap *heap, uint64_t data);

/* Goes on with a search until the budget is spent. Gives whether it has come to the end. */
bool owners_search(struct owners *owners, struct v8_heap *heap, const struct budget *budget);
