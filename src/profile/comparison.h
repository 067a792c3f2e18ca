/* Two recordings, function by function, whatever the addresses and tiers. */
#pragma once

#include "profile/selection.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDE_COUNT,
};

/* A change within this many standard errors counts as noise. */
#define NOISE_DEVIATIONS 3.0

struct change {
	const struct label *label;
	const struct label *old_label; /* where it had another place or file before; or NULL */
	struct weight weights[SIDE_COUNT];
	double percents[SIDE_COUNT]; /* of all samples of the event, whatever the filters */
	double points;		     /* the new share less the old */
	bool noise;
};

struct comparison {
	const struct selection *sides[SIDE_COUNT];
	struct weight totals[SIDE_COUNT];
	struct labels *labels; /* a function has one for both sides */
	GArray *changes;       /* the greatest first */
};

/*
 * With `children`, a function's share includes what it calls. A function is listed if it passes
 * `filters` on either side. The sides must outlive the result.
 */
struct comparison *comparison_create(const struct selection *old, const struct selection *new,
				     const struct filter_options *filters, bool children,
				     GError **error);
void comparison_destroy(struct comparison *comparison);
DEFINE_SCOPED(comparison, comparison_destroy)

static inline const struct change *comparison_change(const struct comparison *comparison,
						     guint index)
{
	return &g_array_index(comparison->changes, struct change, index);
}

/* Whether a share grew by more than these points, and by more than noise. */
static inline bool change_exceeds(const struct change *change, double points)
{
	return !change->noise && change->points > points;
}
