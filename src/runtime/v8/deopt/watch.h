/* Notices when optimised code is thrown away. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/code.h"
#include "runtime/v8/functions.h"
#include "runtime/v8/isolates.h"

struct deopt_watch;

/* The arguments outlive the result. */
struct deopt_watch *deopt_watch_create(struct v8_heap *heap, struct script_cache *scripts);
void deopt_watch_destroy(struct deopt_watch *watch);

/* This optimised code has been reported, with a name that begins at `since`. */
void deopt_watch_add(struct deopt_watch *watch, const struct v8_isolate *isolate,
		     const struct v8_code *code, uint64_t function, uint64_t since);

/* The name of the code at this address has ended. It may be code that was never added. */
void deopt_watch_remove(struct deopt_watch *watch, uint64_t start);

void deopt_watch_poll(struct deopt_watch *watch, const struct jit_poll *poll);
