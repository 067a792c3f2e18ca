#include "runtime/dotnet/trace_file.h"

#include "runtime/dotnet/methods.h"

struct timeline *dotnet_trace_read(int fd, const char *path, struct notices *notices,
				   GError **error)
{
	scoped(nettrace) trace = nettrace_create();
	scoped(dotnet_methods) methods = dotnet_methods_create(NULL);
	g_autoptr(GError) damage = NULL;
	uint64_t offset = 0;

	dotnet_methods_read_file(methods, trace, fd, &offset, NULL, &damage);
	if (damage && !nettrace_pid(trace)) {
		error_set(error, ERROR_CORRUPT, "%s: %s", path, damage->message);
		return NULL;
	}
	if (!nettrace_ended(trace))
		notice(notices, "%s: %s", path,
		       damage ? damage->message : "the trace is cut short");

	struct timeline *timeline = timeline_create((int32_t)nettrace_pid(trace), NULL);
	struct sighting_sink sink = timeline_sink(timeline);

	dotnet_methods_report(methods, &sink);
	return timeline;
}
