/* For loops whose time goes to cache misses: ask early for what a later turn will read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	CACHE_LINE = 64
};

/* Any address will do. */
static inline void prefetch(const void *address)
{
	__builtin_prefetch(address);
	/* Otherwise GCC takes a function that only prefetches for one that does nothing. */
	__asm__ volatile("");
}

static inline void prefetch_bytes(const void *start, size_t size)
{
	for (uintptr_t at = 0; at < size; at += CACHE_LINE)
		prefetch((const void *)((uintptr_t)start + at));
	prefetch((const void *)((uintptr_t)start + size - 1));
}
