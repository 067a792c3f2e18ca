/* Many small allocations that are freed together. A zeroed struct is an empty arena. */
#pragma once

#include <stddef.h>

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
	size_t block_size;
	size_t used; /* the sum of what was asked for */
};

void arena_deinit(struct arena *arena);

/* Zeroed, and aligned to 8. */
void *arena_alloc(struct arena *arena, size_t size);

#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* A copy with a NUL after it, so it serves for strings too. */
void *arena_copy(struct arena *arena, const void *data, size_t size);

/* NULL stays NULL. */
const char *arena_string(struct arena *arena, const char *text);
