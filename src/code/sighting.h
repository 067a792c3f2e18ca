/*
 * What an origin observed about generated code. Recordings store sightings, and the timeline works
 * out lifetimes from them, so a better rule improves old recordings too.
 */
#pragma once

#include "code/frame.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	KERNEL_NAME_LENGTH = 15 /* the kernel cuts the name of a thread to this many bytes */
};

/* The numbers of both enums are stored in recordings: add at the end. */
enum code_origin {
	ORIGIN_ANONYMOUS, /* nobody named it */
	ORIGIN_PERF_MAP,
	ORIGIN_JITDUMP,
	ORIGIN_DOTNET,
	ORIGIN_HOTSPOT,
	ORIGIN_BPF,
	ORIGIN_V8,
	ORIGIN_CPYTHON,
	ORIGIN_GDB_JIT,
	ORIGIN_COUNT,
	ORIGIN_OTHER = 255, /* stands for those that only a later release knows */
};

enum code_tier {
	TIER_UNKNOWN,
	TIER_STUB,
	TIER_INTERPRETED,
	TIER_BASELINE,
	TIER_MAGLEV,
	TIER_TURBOFAN,
	TIER_MINOPTS,
	TIER_FULLOPTS,
	TIER_0,
	TIER_0_INSTRUMENTED,
	TIER_1,
	TIER_1_INSTRUMENTED,
	TIER_1_OSR,
	TIER_PREJITTED,
	TIER_C1,
	TIER_C1_OSR,
	TIER_C1_PROFILED,
	TIER_C1_PROFILED_OSR,
	TIER_C2,
	TIER_C2_OSR,
	TIER_JIT, /* the only compiler that its runtime has */
	TIER_LIFTOFF,
	TIER_TRACING,
	TIER_FUNCTION,
	TIER_YJIT,
	TIER_ZJIT,
	TIER_DFG,
	TIER_FTL,
	TIER_COUNT,
};

/* From `offset` in the body up to the next entry's, the code comes from this place. */
struct code_line {
	uint32_t offset;
	uint32_t line;	  /* 0: unknown */
	const char *file; /* or NULL */
	/*
	 * Inlining: entries with the same offset form a chain from the innermost function outwards,
	 * and all but the last name their function here. Otherwise NULL.
	 */
	const char *inlined;
	const char *text; /* of the line, where the origin has it; or NULL */
	/* The runtime's records do not decide this stretch, so the line is only a nearby one. */
	bool approximate;
	uint32_t column; /* from 1, in UTF-16 code units; 0: unknown */
};

/* Recordings store these numbers: add at the end. */
enum remark_kind {
	REMARK_CALLEE, /* it calls or jumps to one of the runtime's helpers, which the text names */
	REMARK_EXIT, /* it leaves optimised code for the interpreter, for the reason in the text */
};

/* What the runtime knows about the instruction that begins at an offset in the body. */
struct code_remark {
	uint32_t offset;
	uint8_t kind;	  /* enum remark_kind */
	const char *text; /* empty for a reason that is not known */
};

/* The runtime has thrown an optimised body away. Its memory is freed only later. */
struct code_discard {
	uint64_t time;	  /* by which that had happened */
	uint32_t exit;	  /* the offset of the exit that was taken, or 0 where that is not known */
	uint32_t line;	  /* of the check that led to that exit, or 0 */
	const char *file; /* of that line, or NULL */
	const char *reason; /* or NULL */
};

/* What only some origins know. */
struct code_details {
	const char *function;	       /* NULL: it is parsed from the symbol */
	const uint8_t *bytes;	       /* NULL: the recorder copies them once they are sampled */
	bool bytes_last;	       /* they outlive the sink, so they need no copy */
	uint16_t machine;	       /* the ELF machine of `bytes`, or 0 for the recording's */
	const struct code_line *lines; /* by rising offset */
	uint32_t line_count;
	/* Other functions may have been inlined into it, and `lines` does not say where. */
	bool hides_inlined;
	/* How to unwind through the body, in a form that the origin and unwind/ agree on. */
	const uint8_t *unwind;
	uint32_t unwind_size;
	uint32_t remark_count;
	const struct code_remark *remarks;  /* by rising offset */
	const struct code_discard *discard; /* or NULL */
};

struct sighting {
	uint64_t address;
	uint32_t size;
	uint8_t origin; /* enum code_origin */
	uint8_t tier;	/* enum code_tier; TIER_UNKNOWN: it is parsed from the symbol */
	/*
	 * The code appeared between these times. They are equal where the runtime gives the time.
	 * `absent` is 0 for code that was there when we first looked; with no dates both are 0.
	 */
	uint64_t absent;
	uint64_t seen;
	const char *symbol;		    /* exactly as the runtime wrote it */
	const struct code_details *details; /* or NULL */
	/*
	 * enum frame_kind. An interpreted function has its identity for an address, the size 1 and
	 * the tier TIER_INTERPRETED. The offsets of its lines are positions in its bytecode.
	 */
	uint8_t kind;
};

/* Takes what an origin finds. Whatever it is passed is valid only during the call. */
struct sighting_sink {
	void (*appeared)(void *context, const struct sighting *sighting);
	/* The body that starts at this address was gone by this time. */
	void (*vanished)(void *context, uint64_t address, uint64_t time);
	void *context;
};

/*
 * A surveyed origin is looked at only when a sample asks for it, or now and then. Its claims have
 * many details, but rough times, and gaps between them.
 */
static inline bool origin_is_surveyed(enum code_origin origin)
{
	return origin == ORIGIN_V8 || origin == ORIGIN_GDB_JIT;
}

const char *origin_name(enum code_origin origin);

/* NULL for TIER_UNKNOWN. */
const char *tier_name(enum code_tier tier);
