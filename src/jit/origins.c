#include "jit/origin.h"

extern const struct jit_origin dotnet_origin;
extern const struct jit_origin hotspot_origin;

const struct jit_origin *const jit_origins[] = {
	&dotnet_origin,
	&hotspot_origin,
	NULL,
};
