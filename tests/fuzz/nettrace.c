/* A .NET trace, in two pieces as from a socket, as far as its bodies. */
#include "fuzz.h"

#include "runtime/dotnet/methods.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(nettrace) trace = nettrace_create();
	scoped(dotnet_methods) methods = dotnet_methods_create(NULL);
	scoped(timeline) timeline = timeline_create(1, NULL);
	struct sighting_sink sink = timeline_sink(timeline);
	size_t cut = size / 3;

	if (nettrace_feed(trace, data, cut, dotnet_methods_take, methods, NULL)) {
		dotnet_methods_report(methods, &sink);
		nettrace_feed(trace, data + cut, size - cut, dotnet_methods_take, methods, NULL);
	}
	dotnet_methods_report(methods, &sink);
	fuzz_timeline(timeline);
	return 0;
}
