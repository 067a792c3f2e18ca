#include "jit/jitdump_follower.h"
#include "jit/node/node.h"
#include "jit/perfmap_follower.h"

extern const struct jit_origin dotnet_origin;
extern const struct jit_origin hotspot_origin;

const struct jit_origin *const jit_origins[] = {
	&dotnet_origin, &hotspot_origin, &jitdump_origin, &perfmap_origin, &node_origin, NULL,
};
