/* Writes the call chain of a sample. */
#pragma once

#include "base/pack.h"
#include "perfdata/record.h"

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
