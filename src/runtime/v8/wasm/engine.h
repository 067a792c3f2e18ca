/*
 * Reads the C++ objects that hold a process's WebAssembly code. They are shared by all isolates:
 *
 *     WasmCodeManager -> a map of code spaces -> NativeModule -> a map and a vector of WasmCode
 *                                                             -> the bytes of the module
 *
 * Newer releases export no symbol that leads to them, so they are recognised by their shapes.
 */
#pragma once

#include "code/sighting.h"
#include "runtime/v8/layout.h"

enum {
	MOST_WRAPPER_MAPS = 16
};

/* A zeroed struct, with its first two members set, is ready for a search. */
struct wasm_engine {
	struct remote_reader *reader;
	const struct v8_layout *layout;
	const struct wasm_code_layout *code_layout;
	uint64_t search_start; /* what is left of V8's variables */
	uint64_t search_end;
	bool has_searched;
	uint64_t spaces; /* the map of code spaces, or 0 where it has not been found */
	/* Newer releases keep the wrappers of all modules in some of these. */
	uint64_t wrapper_maps[MOST_WRAPPER_MAPS];
	size_t wrapper_map_count;
	/* Offsets in a NativeModule, or 0 until one has shown them. */
	size_t module_code;
	size_t module_bytes;
};

/* A range of addresses that one module has for its code. */
struct wasm_space {
	uint64_t start;
	uint64_t end;
	uint64_t module;
};

struct wasm_module {
	uint64_t address;
	uint64_t bytes; /* the module as it was given to V8 */
	uint64_t size;
	uint64_t code_map;
	/* New code waits in this array of pointers until V8 itself has to look an address up. */
	uint64_t new_code;
	uint64_t new_count;
};

enum wasm_kind {
	WASM_FUNCTION,
	WASM_TO_C,
	WASM_TO_JS,
	WASM_STACK_ENTRY,
	WASM_JUMP_TABLE,
};

struct wasm_code {
	uint64_t object;
	uint64_t start;
	uint32_t size;
	int32_t index; /* of the function in its module, or -1 */
	enum wasm_kind kind;
	enum code_tier tier; /* TIER_STUB where V8 gives it none */
};

/* Goes on with the search for the engine until the budget is spent. Gives whether it is over. */
bool wasm_engine_search(struct wasm_engine *engine, const struct budget *budget);

bool wasm_space_around(const struct wasm_engine *engine, uint64_t address,
		       struct wasm_space *space);
bool wasm_space_above(const struct wasm_engine *engine, uint64_t address, struct wasm_space *space);

/* Fails for a layout that is not understood, and for a module that is being made or destroyed. */
bool wasm_module_read(struct wasm_engine *engine, uint64_t address, struct wasm_module *module);

/* Fails unless the object is code of this module. A shared wrapper has the module 0. */
bool wasm_code_read(const struct wasm_engine *engine, uint64_t module, uint64_t object,
		    struct wasm_code *code);

/* Looks in one map of code. */
bool wasm_code_around(const struct wasm_engine *engine, uint64_t module, uint64_t map,
		      uint64_t address, struct wasm_code *code);
