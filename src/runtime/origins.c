#include "runtime/jitdump/tail.h"
#include "runtime/perfmap/tail.h"
#include "runtime/v8/node.h"

extern const struct jit_origin dotnet_origin;
extern const struct jit_origin hotspot_origin;
extern const struct jit_origin runtimes_origin;
extern const struct jit_origin stray_map_origin;

const struct jit_origin *const jit_origins[] = {
	&dotnet_origin,	   &hotspot_origin, &jitdump_origin,  &perfmap_origin,
	&stray_map_origin, &node_origin,    &runtimes_origin, NULL,
};
