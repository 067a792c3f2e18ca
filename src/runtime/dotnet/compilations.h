/*
 * Keeps what the compiler has said about each body, until the body is sampled and its lines are
 * wanted. A large program compiles far more than is ever sampled.
 */
#pragma once

#include "runtime/dotnet/bundle.h"
#include "runtime/dotnet/events.h"
#include "runtime/runtime.h"

struct compilations;

/* The target must outlive it. */
struct compilations *compilations_create(const struct jit_target *target);
void compilations_destroy(struct compilations *compilations);
DEFINE_SCOPED(compilations, compilations_destroy)

/* See modules_set_bundle(). */
void compilations_set_bundle(struct compilations *compilations, struct bundle *bundle,
			     const char *path);

/* A body that the compiler has made is reported, or is gone. */
void compilations_add(struct compilations *compilations, const struct sighting *sighting,
		      const struct method_event *method);
void compilations_remove(struct compilations *compilations, uint64_t address);

/* A rundown lists a body, which has been added by now. */
void compilations_listed(struct compilations *compilations, const struct method_event *method);

/* Takes any event but those of methods. All must come in time order. */
void compilations_take(struct compilations *compilations, const struct trace_event *event);

/* An address was sampled. `body` is the start of the one that is known to hold it, or 0. */
void compilations_sampled(struct compilations *compilations, uint64_t address, uint64_t body);

/*
 * Reports sampled bodies again with their lines, until the budget is spent, and gives whether it is
 * done. Without `at_once`, a body waits for the events that name its module and its inlinees.
 */
bool compilations_report(struct compilations *compilations, const struct jit_poll *poll,
			 bool at_once);
