#include "runtime/v8/wasm/wasm.h"

struct v8_wasm {
	const struct jit_target *target;
};

struct v8_wasm *v8_wasm_create(const struct jit_target *target, struct v8_heap *heap G_GNUC_UNUSED,
			       const struct v8_isolates *isolates G_GNUC_UNUSED)
{
	return g_memdup2(&(struct v8_wasm){ target }, sizeof(struct v8_wasm));
}

void v8_wasm_destroy(struct v8_wasm *wasm)
{
	g_free(wasm);
}

void v8_wasm_begin_turn(struct v8_wasm *wasm G_GNUC_UNUSED,
			const struct jit_poll *poll G_GNUC_UNUSED)
{
}

void v8_wasm_sampled(struct v8_wasm *wasm, const struct jit_poll *poll G_GNUC_UNUSED,
		     uint64_t address)
{
	if (remote_word(wasm->target->reader, address))
		notice_once(
			wasm->target->notices, "v8 other code",
			"node (process %d) runs code outside V8's heap, such as WebAssembly, which has no names:\nstart it with --perf-basic-prof",
			wasm->target->handle->pid);
}

bool v8_wasm_poll(struct v8_wasm *wasm G_GNUC_UNUSED, const struct jit_poll *poll G_GNUC_UNUSED)
{
	return true;
}
