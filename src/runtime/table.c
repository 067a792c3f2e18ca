#include "runtime/jitdump/tail.h"
#include "runtime/perfmap/tail.h"
#include "runtime/v8/node.h"

extern const struct runtime dotnet_runtime;
extern const struct runtime hotspot_runtime;
extern const struct runtime advice_runtime;
extern const struct runtime stray_map_runtime;

const struct runtime *const runtimes[] = {
	&dotnet_runtime,    &hotspot_runtime, &jitdump_runtime, &perfmap_runtime,
	&stray_map_runtime, &node_runtime,    &advice_runtime,	NULL,
};
