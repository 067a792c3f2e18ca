/* The processor's own counter, which some runtimes stamp their records with. */
#pragma once

#include <stdint.h>

/* 0 on a processor whose counter we cannot read. */
static inline uint64_t cycles_now(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	uint64_t count;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
	return count;
#else
	return 0;
#endif
}
