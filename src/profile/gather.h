/* The one loop from a recording to a profile. */
#pragma once

#include "profile/profile.h"

/* Is shown each sample once it has been added. The profile's `stack` is then that sample's. */
struct sample_observer {
	void (*added)(void *context, const struct profile *profile, const struct replay_item *item,
		      const struct leaf *leaf);
	void *context;
};

/* Adds up the rest of a recording. */
struct profile *profile_of_replay(struct replay *replay, const struct profile_options *options,
				  GError **error);

/* The same for a caller that needs more of each sample than a profile keeps. It is slower. */
struct profile *profile_of_observed_replay(struct replay *replay,
					   const struct profile_options *options,
					   const struct sample_observer *observer, GError **error);

/*
 * Like the first, but it leaves samples in the kernel's own code to profile_name_kernel(), which
 * the caller may find no need for. They count in the totals. Not for stacks or lines.
 */
struct profile *profile_of_user_space(struct replay *replay, const struct profile_options *options,
				      GError **error);

void profile_name_kernel(struct profile *profile);
