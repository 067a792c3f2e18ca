/*
 * Who causes the time in a runtime's slow helpers. Call chains tell that exactly. Without them, the
 * samples beside a call show how often it is made, and so which callers are the likeliest.
 */
#pragma once

#include "profile/profile.h"

struct slow_call {
	struct routine *caller; /* NULL for time in a helper whose caller is not known */
	const char *file;	/* or NULL */
	uint32_t line;		/* or 0 */
	uint32_t context;
	const char *helper;
	struct weight weight;
	bool is_beside; /* the samples fell beside the call, and not in the helper */
};

/* What a profile collects. */
struct slow_calls;

struct slow_calls *slow_calls_create(void);
void slow_calls_destroy(struct slow_calls *calls);

/* For a sample in user space, of a process that has generated code. */
void slow_calls_add(struct profile *profile, const struct perf_sample *sample,
		    const struct thread *thread, const struct leaf *leaf);

bool slow_calls_were_seen(const struct slow_calls *calls);

struct slow_summary {
	const char *title; /* see struct slow_helpers */
	struct weight weight;
	bool is_measured; /* by call chains; otherwise all callers have `is_beside` */
	GArray *callers;  /* of struct slow_call, one for each line; the heaviest first */
};

/* Leaves out the contexts whose class is UINT32_MAX. Free `callers`. */
struct slow_summary slow_calls_summary(const struct profile *profile,
				       const uint32_t *context_classes);
