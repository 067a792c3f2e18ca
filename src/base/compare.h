#pragma once

#include <stdint.h>

/* For sort callbacks: below, at or above zero as `a` is below, equal to or above `b`. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}
