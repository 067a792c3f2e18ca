/* Times are nanoseconds in a u64. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define TIME_NEVER UINT64_MAX

static inline uint64_t time_of_timespec(struct timespec time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_of_time(uint64_t time)
{
	return (struct timespec){ (time_t)(time / SECOND), (long)(time % SECOND) };
}

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return time_of_timespec(now);
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}
