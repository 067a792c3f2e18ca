/* What the commands that open the browser have in common. */
#pragma once

#include "cmd/command.h"
#include "view/browser/browser.h"

/* A table for a struct listing_style. */
extern const struct option_spec listing_options[];

/* A row for each compilation, with its tier and size. */
#define COMPILATION_KEYS                                           \
	{                                                          \
		{ SORT_DSO, SORT_TIER, SORT_SIZE, SORT_SYMBOL }, 4 \
	}

/* Shows a recording's profile until the user quits: from `subject`, or from the table for NULL. */
bool browse_recording(struct terminal *terminal, struct browser_options options,
		      const struct replay *replay, const struct profile *profile,
		      const struct subject *subject, struct invocation *call, GError **error);
