#include "jit/jitdump_follower.h"
#include "jit/node/node.h"
#include "jit/perfmap_follower.h"

extern const struct jit_origin dotnet_origin;
extern const struct jit_origin hotspot_origin;
extern const struct jit_origin runtimes_origin;
extern const struct jit_origin stray_map_origin;

const struct jit_origin *const jit_origins[] = {
	&dotnet_origin,	   &hotspot_origin, &jitdump_origin,  &perfmap_origin,
	&stray_map_origin, &node_origin,    &runtimes_origin, NULL,
};
