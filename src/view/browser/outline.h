/* A table as lines: its rows, and under those that are unfolded, their callees and callers. */
#pragma once

#include "profile/table.h"

enum line_kind {
	LINE_ROW,
	LINE_CALLEES, /* a heading */
	LINE_CALLERS, /* likewise */
	LINE_BRANCH,
	LINE_RUN, /* a frame that takes all of the one above it */
};

struct outline_line {
	enum line_kind kind;
	bool foldable;
	bool open;
	unsigned depth;
	const struct row *row;
	struct routine *routine;
	struct weight weight;
	uint64_t key; /* the same for this line in another profile */
};

/* A zeroed struct is an empty one, with everything folded. */
struct outline {
	struct outline_line *lines;
	int count;
	bool merge_tiers; /* frames go by function */
	bool all_open;
	struct intmap folds; /* by key */
};

void outline_deinit(struct outline *outline);

/* Takes the first `rows` rows. Those and the branches below `threshold` percent do not unfold. */
void outline_build(struct outline *outline, const struct table *table, size_t rows,
		   double threshold);

/* These take effect with the next outline_build(). */
void outline_toggle(struct outline *outline, const struct outline_line *line, bool all_below);
void outline_fold_all(struct outline *outline, bool open);

/* The index of the line with this key, or -1. */
int outline_find(const struct outline *outline, uint64_t key);
