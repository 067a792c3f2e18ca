/* LuaJIT cannot name its code. It is recognised so that the user can be told. */
#include "runtime/runtime.h"

const struct runtime luajit_runtime = {
	.name = "LuaJIT",
	.files = "?(lib)luajit*",
	.map_setting = { SIGN_ANONYMOUS_CODE,
			 "it has no flag for that, so its code goes by address" },
};
