/* Names WebAssembly code, which lies outside V8's heap. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/isolates.h"

struct v8_wasm;

/* The arguments outlive the result. */
struct v8_wasm *v8_wasm_create(const struct jit_target *target, struct v8_heap *heap,
			       const struct v8_isolates *isolates);
void v8_wasm_destroy(struct v8_wasm *wasm);

/* A quick test that spares a search for a page of the heap. It may miss WebAssembly code. */
bool v8_wasm_has(const struct v8_wasm *wasm, uint64_t address);

/* As in struct runtime. The address is on no page of the heap. */
void v8_wasm_begin_turn(struct v8_wasm *wasm, const struct jit_poll *poll);
void v8_wasm_sampled(struct v8_wasm *wasm, const struct jit_poll *poll, uint64_t address);
bool v8_wasm_poll(struct v8_wasm *wasm, const struct jit_poll *poll);
