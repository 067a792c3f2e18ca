/* Spells the symbols of a module's code, with the names that its name section has. */
#pragma once

#include "base/intmap.h"
#include "runtime/v8/wasm/engine.h"

/* A zeroed struct is ready. The names stay in the process until they are needed. */
struct wasm_names {
	bool has_index;
	uint64_t position; /* until then: how far it has got */
	uint32_t taken;
	struct intmap places; /* by a function's index: the offset and the length of its name */
};

void wasm_names_deinit(struct wasm_names *names);

/* The symbol, as in V8's perf map where that has the code. NULL where the name cannot be read. */
char *wasm_symbol(struct wasm_names *names, const struct wasm_engine *engine,
		  const struct wasm_module *module, const struct wasm_code *code);
