/* Reports V8's code and bytecode, with the symbols that its own perf map would give them. */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/deopt/reasons.h"
#include "runtime/v8/functions.h"

struct v8_reporter {
	struct v8_heap *heap;
	struct script_cache *scripts;
	const struct sighting_sink *sink;
	uint64_t absent; /* see struct sighting */
	struct deopt_reasons *reasons;
};

/* For g_free(), or NULL where the function cannot be read. */
char *v8_code_symbol(struct v8_heap *heap, struct script_cache *scripts, const struct v8_code *code,
		     uint64_t function);

/*
 * `function` is 0 for code that has none, and `own_symbol` is then its name, or NULL. Both fail
 * where the function cannot be read.
 */
bool v8_report_code(const struct v8_reporter *reporter, const struct v8_code *code,
		    uint64_t function, const char *own_symbol);
bool v8_report_bytecode(const struct v8_reporter *reporter, uint64_t bytecode, uint64_t function);
