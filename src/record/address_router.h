/*
 * Looks at the addresses in each sample, and sends each new one to whoever will keep what is needed
 * to name it later: the JIT capture for generated code, the native capture for the rest.
 */
#pragma once

#include "machine/unwinding.h"
#include "record/mapped_files.h"
#include "record/native_capture.h"

struct address_router;

/* `native_capture` may be NULL. */
struct address_router *address_router_create(struct machine *machine,
					     struct jit_capture *jit_capture,
					     struct mapped_files *files,
					     struct native_capture *native_capture);
void address_router_destroy(struct address_router *router);

void address_router_sample(struct address_router *router, const struct perf_sample *sample);

/* An address that the unwinder has found. With `with_code`, generated code there is copied. */
void address_router_caller(struct address_router *router, struct process *process, uint64_t address,
			   uint64_t time, bool with_code);

/* For an unwinder of running processes. */
struct running_access address_router_access(struct address_router *router);

/* An address that generated code seems to call. */
void address_router_callee(struct address_router *router, struct process *process,
			   uint64_t address);

/* Generated code can change, so the JIT capture hears of an address again in each step. */
void address_router_next_step(struct address_router *router);
