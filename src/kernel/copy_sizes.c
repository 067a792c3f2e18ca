#include "kernel/copy_sizes.h"

#include "base/clock.h"
#include "kernel/ring.h"

/* A ring should last for the first, and must last for the second while it is not drained. */
#define AMPLE_TIME (250 * MILLISECOND)
#define LEAST_TIME (15 * MILLISECOND)

enum {
	/*
	 * An event that is sampled by frequency begins with a burst, until its period has settled.
	 */
	AMPLE_COPIES = 64,
	FEWEST_COPIES = 8,
	LARGE_COPIES_IN_A_ROUND = 256,
	LARGEST_RING = 32 << 20,
	ALL_RINGS = 256 << 20,
	/* The kernel throttles an event above this rate, unless it is told otherwise. */
	HIGHEST_RATE = 100000,
	MOST_KERNEL_EVENTS = 1000000, /* in a second, such as page faults */
	MOST_CYCLES = 4,	      /* in a nanosecond */
};

/*
 * Two software events that fire together would make Linux write a damaged record, from 6.3 until a
 * fix in 2026. With a longer period, two events can be out of step.
 */
bool can_have_second_event(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT && !attr->freq && attr->sample_period == 1;
}

static uint64_t most_counts_in_a_second(const struct perf_event_attr *attr)
{
	switch (attr->type) {
	case PERF_TYPE_SOFTWARE:
		return attr->config == PERF_COUNT_SW_CPU_CLOCK ||
				       attr->config == PERF_COUNT_SW_TASK_CLOCK
			       ? SECOND
			       : MOST_KERNEL_EVENTS;
	case PERF_TYPE_TRACEPOINT:
	case PERF_TYPE_BREAKPOINT:
		return MOST_KERNEL_EVENTS;
	default:
		return MOST_CYCLES * SECOND;
	}
}

uint64_t event_rate(const struct perf_event_attr *attr)
{
	return attr->freq ? attr->sample_freq
			  : CLAMP(most_counts_in_a_second(attr) / attr->sample_period, 1,
				  HIGHEST_RATE);
}

static size_t ring_size_for(uint64_t wanted, size_t rings)
{
	size_t size = DEFAULT_RING_SIZE;

	while (size < MIN(wanted, LARGEST_RING) && 2 * size * rings <= ALL_RINGS)
		size *= 2;
	return size;
}

size_t ring_size_for_copies(uint32_t copy, uint64_t rate, size_t rings)
{
	return ring_size_for(copy * MAX(rate * AMPLE_TIME / SECOND, AMPLE_COPIES), rings);
}

size_t ring_size_for_large_copies(size_t rings)
{
	return ring_size_for((uint64_t)LARGE_COPIES_IN_A_ROUND * LARGEST_STACK_COPY, rings);
}

uint32_t copy_size_for_ring(size_t ring_size, uint64_t rate)
{
	uint64_t copies = MAX(rate * LEAST_TIME / SECOND, FEWEST_COPIES);
	uint64_t size = ring_size / copies;

	return (uint32_t)CLAMP(size / 1024 * 1024, UINT64_C(2) * SMALL_STACK_COPY,
			       LARGEST_STACK_COPY);
}
