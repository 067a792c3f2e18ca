/* The ring buffer through which the kernel delivers the records of one CPU. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <time.h>

/* A zeroed struct is a ring that is not mapped. */
struct ring {
	struct perf_event_mmap_page *control;
	size_t size; /* of the data, a power of two */
	int fd;	     /* the event that owns it */
};

/* The size for each of so many rings: larger for copies of the stack, as far as we may lock it. */
size_t ring_default_pages(size_t stack_copy, size_t rings);

/* Maps the ring of an event, which stays the caller's. Fails with errno set. */
bool ring_init(struct ring *ring, int fd, size_t pages);
void ring_deinit(struct ring *ring);

/* The same with an idle event of its own, so that it outlives any event that writes to it. */
bool ring_open(struct ring *ring, int cpu, size_t pages, clockid_t clock);
void ring_close(struct ring *ring);

/* Makes an event of the same CPU and clock write here. Until then, its records are dropped. */
bool ring_connect(const struct ring *ring, int event);

/*
 * Appends the records that are waiting, and gives their room back to the kernel. Returns the least
 * room that the kernel has had since the last call.
 */
size_t ring_drain(struct ring *ring, GByteArray *to);
