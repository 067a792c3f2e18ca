/* Java threads, and their full names from their java.lang.Thread objects. */
#pragma once

#include "runtime/hotspot/objects.h"
#include "runtime/runtime.h"

/* A zeroed struct is ready. */
struct hotspot_threads {
	struct hotspot_objects objects;
	uint32_t name_offset; /* 0 until the JVM has loaded the class */
};

/* Gets a JavaThread, and gives whether it wants the next. */
typedef bool thread_visitor(void *context, const struct hotspot_vm *vm, uint64_t thread);

/* The newest threads come first. */
void hotspot_threads_visit(const struct hotspot_vm *vm, thread_visitor *visit, void *context);

/* Answers for those of the poll's threads that are Java threads. */
void hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm,
			  const struct hotspot_flag flags[FLAG_COUNT], const struct jit_poll *poll);
