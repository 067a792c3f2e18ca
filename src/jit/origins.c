#include "jit/origin.h"

const struct jit_origin *const jit_origins[] = {
	NULL,
};
