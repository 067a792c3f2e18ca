/* Finds the pattern of a regular expression from its code, which does not point back to it. */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/isolates.h"

struct v8_regexps;

struct v8_regexps *v8_regexps_create(void);
void v8_regexps_destroy(struct v8_regexps *regexps);

/* Call it after a full collection. */
void v8_regexps_forget(struct v8_regexps *regexps);

/*
 * The symbol that V8's perf map would give this code, or NULL. After NULL, the next search looks
 * for it.
 */
char *v8_regexps_symbol(struct v8_regexps *regexps, struct v8_heap *heap,
			const struct v8_isolate *isolate, const struct v8_code *code);

/* Goes on with a search until the budget is spent. Gives whether it has come to the end. */
bool v8_regexps_search(struct v8_regexps *regexps, struct v8_heap *heap,
		       const struct budget *budget);
