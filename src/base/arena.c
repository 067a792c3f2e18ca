#include "base/arena.h"

#include "base/huge_pages.h"

#include <glib.h>
#include <string.h>

/* Blocks grow, so that thousands of nearly empty arenas stay small. */
enum {
	FIRST_BLOCK = 512,
	LARGEST_BLOCK = 8 * HUGE_PAGE,
};

struct arena_block {
	struct arena_block *previous;
	char data[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->previous;
		g_free(block);
	}
	*arena = (struct arena){ 0 };
}

static char *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = prefer_huge_pages(g_malloc0(sizeof(*block) + size), size);

	block->previous = arena->blocks;
	arena->blocks = block;
	return block->data;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = (MAX(size, 1) + 7) & ~(size_t)7;
	arena->used += size;
	if (size > arena->left) {
		arena->block_size = CLAMP(arena->block_size * 2, FIRST_BLOCK, LARGEST_BLOCK);
		if (size > arena->block_size / 2)
			return add_block(arena, size);
		arena->next = add_block(arena, arena->block_size);
		arena->left = arena->block_size;
	}

	void *memory = arena->next;

	arena->next += size;
	arena->left -= size;
	return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);

	if (size)
		memcpy(copy, data, size);
	return copy;
}

const char *arena_string(struct arena *arena, const char *text)
{
	return text ? arena_copy(arena, text, strlen(text)) : NULL;
}
