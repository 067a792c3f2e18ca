/* Follows a perf map that is being written, and dates its lines. */
#pragma once

#include "runtime/runtime.h"

struct perfmap_tail;

/* `path` is in the process's own root. The file need not exist yet. */
struct perfmap_tail *perfmap_tail_create(const struct jit_target *target, const char *path);
void perfmap_tail_destroy(struct perfmap_tail *tail);

/* See struct runtime for these two. */
bool perfmap_tail_poll(struct perfmap_tail *tail, const struct jit_poll *poll);
void perfmap_tail_give_up(const struct perfmap_tail *tail);
