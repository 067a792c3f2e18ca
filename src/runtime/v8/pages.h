/* Lists all the code that a process's V8 has, also what no sample has asked for. */
#pragma once

#include "runtime/v8/code.h"

/* A zeroed struct has no pages. */
struct page_walk {
	GArray *pages; /* the starts of those that may hold code */
	guint done;
};

void page_walk_begin(struct page_walk *walk, pid_t pid);
void page_walk_deinit(struct page_walk *walk);

/* Passes on the start of each piece of code until the budget is spent. Gives whether it is done. */
bool page_walk_continue(struct page_walk *walk, struct v8_heap *heap, const struct budget *budget,
			void (*found)(void *context, uint64_t start), void *context);
