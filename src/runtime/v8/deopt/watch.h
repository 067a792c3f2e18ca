/* Notices when optimised code is thrown away, and reports it again to say so. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/code.h"
#include "runtime/v8/deopt/reasons.h"
#include "runtime/v8/functions.h"
#include "runtime/v8/isolates.h"

struct deopt_watch;

/* The arguments outlive the result. */
struct deopt_watch *deopt_watch_create(struct v8_heap *heap, struct script_cache *scripts);
void deopt_watch_destroy(struct deopt_watch *watch);

/* The process's table of reasons, which the remarks on its code need too. */
struct deopt_reasons *deopt_watch_reasons(struct deopt_watch *watch);

/* This optimised code has been reported, with a name that begins at `since`. */
void deopt_watch_add(struct deopt_watch *watch, const struct v8_isolate *isolate,
		     const struct v8_code *code, uint64_t function, uint64_t since);

/* The name of the code at this address has ended. It may be code that was never added. */
void deopt_watch_remove(struct deopt_watch *watch, uint64_t start);

/* In a complete look it goes through all code, and otherwise through some. */
void deopt_watch_poll(struct deopt_watch *watch, const struct jit_poll *poll);

/*
 * Finds out why code has been thrown away. That is only worth its cost while JavaScript runs. Code
 * that was gone before a sample fell on it is first given to `ask`, which is to report and add it.
 */
void deopt_watch_explain(struct deopt_watch *watch, const struct jit_poll *poll,
			 const struct v8_isolates *isolates,
			 void (*ask)(void *context, uint64_t start), void *context);
