/* CPython 3.12 and later, which can give each function a trampoline and name that. */
#include "runtime/names.h"

/* "py::hot:/app/hot.py" */
static char *parse_symbol(const char *symbol, enum code_tier *tier)
{
	*tier = TIER_INTERPRETED;
	return g_strdup(symbol_after(symbol, "py::"));
}

const struct runtime cpython_runtime = {
	.name = "CPython",
	.files = "?(lib)python3.@(1[2-9]|[2-9][0-9])*",
	.map_setting = { SIGN_NONE,
			 "to see Python functions in call graphs, start it with PYTHONPERFSUPPORT=1, or if it was built without frame pointers, with PYTHON_PERF_JIT_SUPPORT=1" },
	.parse_symbol = parse_symbol,
};
