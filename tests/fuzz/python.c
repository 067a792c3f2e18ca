/* The memory of a CPython, with one interpreter at its start. The last byte picks the release. */
#include "fuzz.h"

#include "runtime/cpython/functions.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/outside.h"
#include "runtime/cpython/releases.h"

enum {
	BASE = 0x100,
	/* The others have their offsets in the process. */
	RELEASES_WITH_OFFSETS = 4,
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	GByteArray input = { (uint8_t *)data, (guint)size };
	scoped(remote_reader) reader = remote_reader_create_over(read_input, &input);
	const struct python_release *release =
		&python_releases[size ? data[size - 1] % RELEASES_WITH_OFFSETS : 0];
	struct python_layout layout = { BASE, .code_type = 1, release->at, .is = release->is };
	struct interpreter interpreter = { 0 };
	g_autofree struct walked_stack *stack = g_new(struct walked_stack, 1);
	scoped(timeline) timeline = timeline_create(1, NULL);
	struct sighting_sink sink = timeline_sink(timeline);
	uint64_t hint = 0;

	memcpy(interpreter.layout, &layout, sizeof(layout));
	remote_begin_turn(reader, budget_of_bytes(1 << 20));
	python_read_stack(&interpreter, reader, 1, &hint, stack);
	for (size_t i = 0; i < stack->count; i++)
		python_name_function(&interpreter, reader, &stack->frames[i], &sink);
	fuzz_timeline(timeline);
	g_array_unref(python_lines_parse(cursor_over(data, size), release->is.minor, 1, "a.py"));
	return 0;
}
