/* The only file outside a runtime's own folder that names it. */
#include "runtime/runtime.h"

extern const struct runtime advice_runtime;
extern const struct runtime bpf_runtime;
extern const struct runtime bun_runtime;
extern const struct runtime chromium_runtime;
extern const struct runtime cpython_runtime;
extern const struct runtime deno_runtime;
extern const struct runtime dolphin_runtime;
extern const struct runtime dotnet_runtime;
extern const struct runtime erlang_runtime;
extern const struct runtime gdbjit_runtime;
extern const struct runtime hotspot_runtime;
extern const struct runtime jitdump_runtime;
extern const struct runtime julia_runtime;
extern const struct runtime luajit_runtime;
extern const struct runtime mono_runtime;
extern const struct runtime perfmap_runtime;
extern const struct runtime php_runtime;
extern const struct runtime postgresql_runtime;
extern const struct runtime pypy_runtime;
extern const struct runtime ruby_runtime;
extern const struct runtime stray_map_runtime;
extern const struct runtime v8_runtime;

/*
 * Symbols are offered to the runtimes in this order. Those that know their symbols by a prefix come
 * first, since any text may follow a prefix. Turns have the same order, and the readers of files
 * come last, so that a long file does not keep the others waiting.
 */
const struct runtime *const runtimes[] = {
	&v8_runtime,
	&deno_runtime,
	&chromium_runtime,
	&bun_runtime,
	&ruby_runtime,
	&cpython_runtime,
	&bpf_runtime,
	&dolphin_runtime,
	&erlang_runtime,
	&php_runtime,
	&julia_runtime,
	&postgresql_runtime,
	&dotnet_runtime,
	&hotspot_runtime,
	&mono_runtime,
	&luajit_runtime,
	&pypy_runtime,
	&jitdump_runtime,
	&perfmap_runtime,
	&stray_map_runtime,
	&gdbjit_runtime,
	&advice_runtime,
	NULL,
};
