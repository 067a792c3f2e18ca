#include "annotate/loops.h"

#include "base/compare.h"

enum {
	/*
	 * Deeper nesting would push the instructions off the screen, so outer loops are left out.
	 */
	MOST_LANES = 6,
	MOST_LOOPS = 512,
};

static bool is_jump(const struct listing_row *row)
{
	return (row->flow == FLOW_JUMP || row->flow == FLOW_BRANCH) && row->target_row != NO_ROW;
}

/*
 * Compilers put rare paths at the end of a function, and jump back from them. That is no loop: the
 * place that they jump to does not lead to them.
 */
static bool leads_to(const struct listing *listing, size_t first, size_t last)
{
	g_autofree bool *reached = g_new0(bool, last - first + 2);

	reached[0] = true;
	for (size_t i = first; i < last; i++) {
		const struct listing_row *row = &listing->rows[i];
		bool computed = row->flow == FLOW_JUMP && !row->target;

		if (!reached[i - first])
			continue;
		if (computed)
			return true;
		if (is_jump(row) && (size_t)row->target_row > i && (size_t)row->target_row <= last)
			reached[(size_t)row->target_row - first] = true;
		if (row->flow != FLOW_JUMP && row->flow != FLOW_RETURN && row->flow != FLOW_DATA)
			reached[i - first + 1] = true;
	}
	return reached[last - first];
}

static int shorter_first(const void *left, const void *right)
{
	const struct loop *a = left, *b = right;

	return compare_u64(a->last_row - a->first_row, b->last_row - b->first_row);
}

static void add_loop(struct listing *listing, struct loop loop)
{
	for (guint i = 0; i < listing->loops->len; i++) {
		const struct loop *inner = &g_array_index(listing->loops, struct loop, i);

		/* A second way back to the same head, often from a rare path, is the same loop. */
		if (inner->first_row == loop.first_row)
			return;
		if (inner->first_row <= loop.last_row && loop.first_row <= inner->last_row)
			loop.lane = MAX(loop.lane, inner->lane + 1);
	}
	if (loop.lane < MOST_LANES && leads_to(listing, loop.first_row, loop.last_row)) {
		g_array_append_val(listing->loops, loop);
		listing->lanes = MAX(listing->lanes, loop.lane + 1);
	}
}

void loops_find(struct listing *listing)
{
	g_autoptr(GArray) backward = g_array_new(FALSE, FALSE, sizeof(struct loop));

	listing->loops = g_array_new(FALSE, FALSE, sizeof(struct loop));
	for (unsigned i = 0; i < listing->count; i++) {
		const struct listing_row *row = &listing->rows[i];

		if (is_jump(row) && (unsigned)row->target_row <= i)
			g_array_append_val(backward,
					   ((struct loop){ (unsigned)row->target_row, i }));
	}
	g_array_sort(backward, shorter_first);
	for (guint i = 0; i < MIN(backward->len, MOST_LOOPS); i++)
		add_loop(listing, g_array_index(backward, struct loop, i));
}

enum stroke {
	BLANK,
	DOWN,
	ACROSS,
	TOP,
	BOTTOM,
	ARROW,
};

static void draw(const struct listing *listing, size_t row, bool before, bool unicode, GString *to)
{
	static const char *const strokes[2][6] = {
		{ " ", "|", "-", ",", "`", ">" },
		{ " ", "│", "─", "┌", "└", ">" },
	};
	enum stroke lanes[MOST_LANES] = { BLANK };
	enum stroke tip = BLANK;

	if (!listing->lanes)
		return;
	for (guint i = 0; i < listing->loops->len; i++) {
		const struct loop *loop = &g_array_index(listing->loops, struct loop, i);

		if (row < loop->first_row + before || row > loop->last_row)
			continue;
		lanes[loop->lane] = before		     ? DOWN
				    : row == loop->first_row ? TOP
				    : row == loop->last_row  ? BOTTOM
							     : DOWN;
	}
	for (unsigned lane = listing->lanes; lane-- > 0;) {
		g_string_append(
			to, strokes[unicode][lanes[lane] == BLANK && tip ? ACROSS : lanes[lane]]);
		if (lanes[lane] == TOP)
			tip = ARROW;
		else if (lanes[lane] == BOTTOM && !tip)
			tip = ACROSS;
	}
	g_string_append(to, strokes[unicode][tip]);
	g_string_append_c(to, ' ');
}

void loops_draw(const struct listing *listing, size_t row, bool unicode, GString *to)
{
	draw(listing, row, false, unicode, to);
}

void loops_draw_before(const struct listing *listing, size_t row, bool unicode, GString *to)
{
	draw(listing, row, true, unicode, to);
}
