/* Numbers of the perf.data format that the kernel's header does not have. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define PERF_MAGIC UINT64_C(0x32454c4946524550)	      /* "PERFILE2" */
#define PERF_FIRST_MAGIC UINT64_C(0x454c494646524550) /* "PERFFILE", up to Linux 3.2 */

static inline bool is_perf_magic(uint64_t word)
{
	return word == PERF_MAGIC || word == __builtin_bswap64(PERF_MAGIC) ||
	       word == PERF_FIRST_MAGIC || word == __builtin_bswap64(PERF_FIRST_MAGIC);
}

/* In a call chain: the user part comes in a later record, and a cookie follows here. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
	FILE_HEADER_SIZE = 104,
	PIPE_HEADER_SIZE = 16,
	RECORD_HEADER_SIZE = 8,
	RECORD_MAX_SIZE = 0xffff,
	/* perf 6.1 refuses a file with longer attributes. */
	WRITTEN_ATTR_SIZE = PERF_ATTR_SIZE_VER7,
	/* In a pipe, an event with more ids than this is repeated with the rest of them. */
	IDS_PER_ATTR_RECORD = 8000,
};

enum user_record_type {
	RECORD_CALLCHAIN_DEFERRED = 22, /* the kernel's, but newer than our headers may be */
	RECORD_FIRST_USER_TYPE = 64,
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65, /* obsolete, and so the carrier of our notes */
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_DESCRIPTION = 8,
	FEATURE_CPU_ID = 9,
	FEATURE_TOTAL_MEMORY = 10,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_DESCRIPTIONS = 12,
	FEATURE_GROUPS = 17,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_CLOCK_RESOLUTION = 23,
	FEATURE_COMPRESSED = 27,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_END_MARK = 32, /* closes the features of a pipe */
	FEATURE_COUNT = 256,
};

/* In a build-id entry's `misc`: the length byte is valid. */
enum {
	BUILD_ID_HAS_SIZE = 1 << 15
};
