/* Follows a perf map that is being written, and dates its lines. */
#pragma once

#include "jit/origin.h"

struct perfmap_follower;

/* `path` is in the process's own view. The file need not exist yet. */
struct perfmap_follower *perfmap_follower_create(const struct jit_target *target, const char *path);
void perfmap_follower_destroy(struct perfmap_follower *follower);

void perfmap_follower_poll(struct perfmap_follower *follower, const struct jit_poll *poll);

/* Follows /tmp/perf-PID.map for any process that has generated code. */
extern const struct jit_origin perfmap_origin;
