/* A .NET trace, in two pieces as from a socket, as far as its bodies with their lines. */
#include "fuzz.h"

#include "runtime/dotnet/methods.h"

/* The input stands in for the process's memory too. */
static size_t read_input(void *input, uint64_t address, void *buffer, size_t size)
{
	struct cursor cur = *(struct cursor *)input;

	cursor_bytes(&cur, address % 4096);
	size = MIN(size, cursor_remaining(&cur));
	cursor_copy(&cur, buffer, size);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	scoped(process_handle) handle = process_handle_guess(getpid(), NULL);
	scoped(remote_reader) reader = remote_reader_create_over(read_input, &input);
	struct jit_target target = { handle, reader };
	scoped(nettrace) trace = nettrace_create();
	scoped(compilations) compilations = compilations_create(&target);
	scoped(dotnet_methods) methods = dotnet_methods_create(compilations);
	scoped(timeline) timeline = timeline_create(1, NULL);
	struct sighting_sink sink = timeline_sink(timeline);
	const GPtrArray *claims = timeline_claims(timeline);
	size_t cut = size / 3;

	remote_begin_turn(reader, budget_of_bytes(1 << 20));
	if (nettrace_feed(trace, data, cut, dotnet_methods_take, methods, NULL)) {
		dotnet_methods_report(methods, &sink);
		nettrace_feed(trace, data + cut, size - cut, dotnet_methods_take, methods, NULL);
	}
	dotnet_methods_report(methods, &sink);
	for (guint i = 0; i < claims->len; i++)
		dotnet_methods_sampled(methods,
				       ((struct claim *)claims->pdata[i])->sighting.address);
	compilations_report(compilations, &(struct jit_poll){ &sink }, false);
	compilations_report(compilations, &(struct jit_poll){ &sink }, true);
	fuzz_timeline(timeline);
	return 0;
}
