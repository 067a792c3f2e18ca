/* Tells how many of a profile's stacks have lost their callers, why, and what helps. */
#pragma once

#include "profile/profile.h"

/* A word for JSON: such as "copy_size"; NULL for a whole stack. */
const char *stack_end_name(enum stack_end end);

/*
 * A sentence for g_free() on the stacks that were cut for this reason; NULL where there are none.
 */
char *stack_health_describe(const struct profile *profile, enum stack_end end);

/* Speaks up where so many stacks are cut or broken that call graphs mislead. */
void stack_health_warn(const struct profile *profile, struct notices *notices);
