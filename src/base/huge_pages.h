/* Large tables are read at random, and with small pages most of that time goes to TLB misses. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	HUGE_PAGE = 2 << 20
};

/* For memory that has just been allocated, and will be filled. Gives it back. */
static inline void *prefer_huge_pages(void *memory, size_t size)
{
	if (size >= HUGE_PAGE) {
		size_t before = (uintptr_t)memory % (size_t)getpagesize();

		madvise((char *)memory - before, size + before, MADV_HUGEPAGE);
	}
	return memory;
}
