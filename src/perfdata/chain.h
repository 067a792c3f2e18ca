/* The two parts of a sample's call chain, and writing a chain. */
#pragma once

#include "base/pack.h"
#include "perfdata/record.h"

/* The number of entries before the marker of user space. */
static inline size_t sample_kernel_chain_length(const struct perf_sample *sample)
{
	size_t length = 0;

	while (length < sample->chain_length &&
	       sample_chain_entry(sample, length) != (uint64_t)PERF_CONTEXT_USER)
		length++;
	return length;
}

/* The entries after that marker. */
static inline struct cursor sample_user_chain(const struct perf_sample *sample)
{
	size_t first = sample_kernel_chain_length(sample) + 1;

	if (first >= sample->chain_length)
		return cursor_over(NULL, 0);

	struct cursor entries = cursor_over(sample->chain + first * sizeof(uint64_t),
					    (sample->chain_length - first) * sizeof(uint64_t));

	entries.swap = sample->swap;
	return entries;
}

/*
 * Appends the chain's length and entries, in the sample's byte order: the first `kept` of its own,
 * and then, unless `user` is NULL, the marker of user space and those words.
 */
static inline void chain_pack(GByteArray *to, const struct perf_sample *sample, size_t kept,
			      const struct cursor *user)
{
	uint64_t length = kept + (user ? 1 + cursor_remaining(user) / sizeof(uint64_t) : 0);
	uint64_t marker = (uint64_t)PERF_CONTEXT_USER;

	pack_u64(to, sample->swap ? __builtin_bswap64(length) : length);
	pack_bytes(to, sample->chain, kept * sizeof(uint64_t));
	if (!user)
		return;
	pack_u64(to, sample->swap ? __builtin_bswap64(marker) : marker);
	pack_bytes(to, user->at, cursor_remaining(user));
}
