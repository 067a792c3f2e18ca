#include "code/sighting.h"

const char *origin_name(enum code_origin origin)
{
	static const char *const names[ORIGIN_COUNT] = {
		[ORIGIN_ANONYMOUS] = "anonymous",
		[ORIGIN_PERF_MAP] = "perf-map",
		[ORIGIN_JITDUMP] = "jitdump",
		[ORIGIN_DOTNET] = "dotnet",
		[ORIGIN_HOTSPOT] = "hotspot",
		[ORIGIN_BPF] = "bpf",
		[ORIGIN_V8] = "v8",
		[ORIGIN_CPYTHON] = "cpython",
		[ORIGIN_GDB_JIT] = "gdb-jit",
	};

	return origin < ORIGIN_COUNT ? names[origin] : "other";
}

const char *tier_name(enum code_tier tier)
{
	static const char *const names[TIER_COUNT] = {
		[TIER_STUB] = "stub",
		[TIER_INTERPRETED] = "interpreted",
		[TIER_BASELINE] = "baseline",
		[TIER_MAGLEV] = "maglev",
		[TIER_TURBOFAN] = "turbofan",
		[TIER_MINOPTS] = "minopts",
		[TIER_FULLOPTS] = "fullopts",
		[TIER_0] = "tier0",
		[TIER_0_INSTRUMENTED] = "tier0-instrumented",
		[TIER_1] = "tier1",
		[TIER_1_INSTRUMENTED] = "tier1-instrumented",
		[TIER_1_OSR] = "tier1-OSR",
		[TIER_PREJITTED] = "prejitted",
		[TIER_C1] = "c1",
		[TIER_C1_OSR] = "c1-OSR",
		[TIER_C1_PROFILED] = "c1-profiled",
		[TIER_C1_PROFILED_OSR] = "c1-profiled-OSR",
		[TIER_C2] = "c2",
		[TIER_C2_OSR] = "c2-OSR",
		[TIER_JIT] = "jit",
		[TIER_LIFTOFF] = "liftoff",
		[TIER_TRACING] = "tracing",
		[TIER_FUNCTION] = "function",
		[TIER_YJIT] = "yjit",
		[TIER_ZJIT] = "zjit",
		[TIER_DFG] = "dfg",
		[TIER_FTL] = "ftl",
	};

	return tier < TIER_COUNT ? names[tier] : NULL;
}
