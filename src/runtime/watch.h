/* Runs every origin that applies to one running process. */
#pragma once

#include "runtime/origin.h"

struct jit_watch;

/* Takes over `handle`. See struct jit_target for the rest. */
struct jit_watch *jit_watch_create(struct process_handle *handle, struct jit_launch *launch,
				   uint64_t since, struct notices *notices);

/* Detaches the origins. Poll once with `last` set before this, or their last words are lost. */
void jit_watch_destroy(struct jit_watch *watch);
DEFINE_SCOPED(jit_watch, jit_watch_destroy)

/* Tells it of a map or dump that the user named, or NULL, before any mapping is shown. */
void jit_watch_give_file(struct jit_watch *watch, const char *path);

const struct process_handle *jit_watch_handle(const struct jit_watch *watch);

/* Tells it of an executable mapping. */
void jit_watch_mapped(struct jit_watch *watch, const struct process_mapping *mapping);

/* Whether any origin applies, so that polling is of use. */
bool jit_watch_is_active(const struct jit_watch *watch);

/* The name of the process's runtime, such as "node", or NULL where none is recognised. */
const char *jit_watch_runtime(const struct jit_watch *watch);

void jit_watch_poll(struct jit_watch *watch, const struct jit_poll *poll);
