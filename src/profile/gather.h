/* From a recording to a profile. */
#pragma once

#include "profile/profile.h"

/* Adds up the rest of a recording. */
struct profile *profile_of_replay(struct replay *replay, const struct profile_options *options,
				  GError **error);

/*
 * The same, but leaves samples in the kernel's own code to profile_name_kernel(), which the caller
 * may find no need for. They count in the totals. Not for stacks or lines.
 */
struct profile *profile_of_user_space(struct replay *replay, const struct profile_options *options,
				      GError **error);

void profile_name_kernel(struct profile *profile);
