/*
 * How much of the stack a sample takes along, and how large the rings are that hold the copies.
 *
 * The kernel sets aside the whole size in the ring for each sample, but copies only as far as the
 * stack goes. So a large size costs ring space, and hardly any time.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/* Enough to get through the C library's wrappers to code that may keep frame pointers. */
	SMALL_STACK_COPY = 512,
	DEFAULT_STACK_COPY = 8192, /* of --call-graph dwarf */
	LARGEST_STACK_COPY = 65528,
};

/* The most samples a second that an event is likely to take on one CPU. */
uint64_t event_rate(const struct perf_event_attr *attr);

/* Whether another event can be made to fire whenever this one does. */
bool can_have_second_event(const struct perf_event_attr *attr);

/* Whether plain -g chose this event's copies. It asks for the chain of frame pointers as well. */
static inline bool takes_automatic_copies(const struct perf_event_attr *attr)
{
	return attr->sample_stack_user && !attr->exclude_callchain_user;
}

/* A second event then takes as many large copies as there is room for. */
static inline bool takes_small_copies(const struct perf_event_attr *attr)
{
	return takes_automatic_copies(attr) && attr->sample_stack_user == SMALL_STACK_COPY;
}

/* The bytes that each of so many rings should have. It is a power of two. */
size_t ring_size_for_copies(uint32_t copy, uint64_t rate, size_t rings);

/*
 * The same for a ring of that second event. It is drained once in each of the recorder's rounds and
 * no sooner, so its size bounds what the copies cost a busy target.
 */
size_t ring_size_for_large_copies(size_t rings);

/* The largest copy that a ring of this size can take at this rate without losing samples. */
uint32_t copy_size_for_ring(size_t ring_size, uint64_t rate);
