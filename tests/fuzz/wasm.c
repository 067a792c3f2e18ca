/* The memory of a process with WebAssembly. It is read as a module's bytes, and as V8's objects. */
#include "fuzz.h"

#include "runtime/v8/symbol.h"
#include "runtime/v8/wasm/names.h"
#include "runtime/v8/wasm/std_map.h"

enum {
	BASE = 0x100,
	FUNCTIONS = 4,
};

static size_t read_input(void *context, uint64_t address, void *buffer, size_t size)
{
	const GByteArray *input = context;

	if (address - BASE >= input->len)
		return 0;
	size = MIN(size, input->len - (address - BASE));
	memcpy(buffer, input->data + (address - BASE), size);
	return size;
}

static void spell_symbols(const struct wasm_engine *engine, size_t size)
{
	struct wasm_module module = { .bytes = BASE, .size = size };
	struct wasm_names names = { 0 };

	for (int32_t i = 0; i < 2 * FUNCTIONS; i++) {
		struct wasm_code code = { .index = i / 2,
					  .kind = i % 2 ? WASM_TO_JS : WASM_FUNCTION,
					  .tier = TIER_TURBOFAN };
		g_autofree char *symbol = wasm_symbol(&names, engine, &module, &code);

		g_assert(!symbol || (strlen(symbol) <= V8_LONGEST_SYMBOL && !strchr(symbol, '\n')));
	}
	wasm_names_deinit(&names);
}

static void walk_objects(struct wasm_engine *engine, size_t size)
{
	struct wasm_module module;
	struct std_map_entry entry;
	struct wasm_code code;
	size_t count = 0;

	wasm_module_read(engine, BASE, &module);
	for (bool has_entry = std_map_above(engine->reader, BASE, 0, &entry); has_entry;
	     has_entry = std_map_next(engine->reader, BASE, &entry)) {
		g_assert(count++ < size);
		wasm_code_around(engine, BASE, BASE, entry.key, &code);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	GByteArray input = { (uint8_t *)data, (guint)size };
	scoped(remote_reader) reader = remote_reader_create_over(read_input, &input);
	struct v8_release release = { 10 + (int)(size % 5) };
	struct v8_layout layout = { BASE, &release };
	struct wasm_engine engine = { reader, &layout };

	remote_begin_turn(reader, budget_of_bytes(1 << 20));
	wasm_engine_search(&engine, remote_budget(reader));
	spell_symbols(&engine, size);
	walk_objects(&engine, size);
	return 0;
}
