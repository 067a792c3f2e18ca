/* The kernel names eBPF programs, so only their symbols need a runtime. */
#include "runtime/names.h"

/* "bpf_prog_0123456789abcdef_filter", where the digits are a hash of the program */
static char *parse_symbol(const char *symbol, enum code_tier *tier)
{
	const char *tag = symbol_after(symbol, "bpf_prog_");
	const char *end = tag ? strchr(tag, '_') : NULL;

	*tier = TIER_JIT;
	return tag ? g_strdup(end ? end + 1 : symbol) : NULL;
}

const struct runtime bpf_runtime = { .parse_symbol = parse_symbol };
