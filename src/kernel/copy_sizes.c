#include "kernel/copy_sizes.h"

#include "base/clock.h"
#include "kernel/ring.h"

/* A ring should last for the first, and must last for the second while it is not drained. */
#define AMPLE_TIME (250 * MILLISECOND)
#define LEAST_TIME (15 * MILLISECOND)

enum {
	/* An event that is sampled by frequency begins with a burst, until its period has settled.
	 */
	AMPLE_COPIES = 64,
	FEWEST_COPIES = 8,
	LARGE_COPIES_IN_A_ROUND = 256,
	LARGEST_RING = 32 << 20,
	ALL_RINGS = 256 << 20,
	MOST_BYTES_A_SECOND = 256 << 20, /* on one CPU */
	/* The kernel throttles an event above this rate, unless it is told otherwise. */
	HIGHEST_RATE = 100000,
	COUNTS_IN_A_NANOSECOND = 4, /* of a fast processor's cycles */
};

uint64_t event_rate(const struct perf_event_attr *attr)
{
	bool is_software = attr->type == PERF_TYPE_SOFTWARE;
	bool is_clock = is_software && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
					attr->config == PERF_COUNT_SW_TASK_CLOCK);

	if (attr->freq)
		return attr->sample_freq;
	if (attr->type == PERF_TYPE_TRACEPOINT || (is_software && !is_clock))
		return 0;

	uint64_t rate = SECOND * (is_clock ? 1 : COUNTS_IN_A_NANOSECOND) / attr->sample_period;

	return CLAMP(rate, 1, HIGHEST_RATE);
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
	uint64_t size = MIN(ring_size / copies, MOST_BYTES_A_SECOND / MAX(rate, 1));

	return (uint32_t)CLAMP(size / 1024 * 1024, UINT64_C(2) * SMALL_STACK_COPY,
			       LARGEST_STACK_COPY);
}
