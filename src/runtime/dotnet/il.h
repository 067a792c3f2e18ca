/* The calls and jumps in a method's IL. */
#pragma once

#include "runtime/dotnet/metadata.h"

struct il_call {
	uint32_t offset;
	const char *name; /* as il_method_name() gives it */
};

struct il_outline {
	GArray *calls;	     /* of struct il_call, by rising offset */
	GArray *jumps;	     /* the offsets of its branches and returns, as uint32_t */
	uint32_t loop_start; /* the lowest offset that is jumped back to, or UINT32_MAX */
};

/* `body` begins with the method's header. Gives NULL where it is damaged or very large. */
struct il_outline *il_outline_create(const struct metadata *metadata, struct cursor body);
void il_outline_destroy(struct il_outline *outline);
DEFINE_SCOPED(il_outline, il_outline_destroy)

/*
 * The name of the method that a token refers to, or "". It lacks the interface of an explicit
 * implementation, so that a call and its callee agree. It lasts as long as the metadata.
 */
const char *il_method_name(const struct metadata *metadata, uint32_t token);

/* Where a method's header lies in the loaded image, or 0. */
uint32_t il_address(const struct metadata *metadata, uint32_t token);
