/*
 * The full names of .NET threads. No event carries them, so they are read from the runtime's
 * memory.
 */
#pragma once

#include "runtime/runtime.h"

struct dotnet_thread_list {
	uint64_t head;	      /* the address of the pointer to the first link */
	uint64_t link_offset; /* where a native thread keeps its link */
};

/* A zeroed struct is ready. */
struct dotnet_threads {
	uint64_t library; /* the address of the runtime's ELF header */
	uint64_t table;	  /* the address of g_dacTable */
	bool has_sought_table;
	struct dotnet_thread_list list; /* zero until it is found */
};

/* Answers for those of the poll's threads that have a name in managed code. */
void dotnet_threads_name(struct dotnet_threads *threads, struct remote_reader *reader,
			 const struct jit_poll *poll);
