#include "annotate/compilations.h"

#include "base/compare.h"

static bool is_same_function(const struct routine *a, const struct routine *b)
{
	if (!a->body || !b->body)
		return a->symbol == b->symbol;
	return a->body->pid == b->body->pid && strcmp(a->body->function, b->body->function) == 0;
}

/* 0 where `other` is other code; otherwise the more, the better it stands for `routine`. */
static unsigned likeness(const struct routine *routine, const struct routine *other, bool patched)
{
	const struct code_body *a = routine->body, *b = other->body;

	if (routine == other || !a)
		return 3;
	if (!bodies_are_versions(a, b))
		return patched && a->origin == ORIGIN_ANONYMOUS;
	return a->version == b->version && !patched ? 2 : 1;
}

static int earlier_first(const void *left, const void *right)
{
	const struct code_body *a = ((const struct subject *)left)->routine->body,
			       *b = ((const struct subject *)right)->routine->body;
	int order = a && b ? compare_u64(a->start_time, b->start_time) : 0;

	return order || !a || !b ? order : compare_u64(a->address, b->address);
}

static bool find(const GArray *all, const struct routine *routine, bool patched, guint *position)
{
	unsigned best = 0;

	for (guint i = 0; i < all->len; i++) {
		unsigned score =
			likeness(routine, g_array_index(all, struct subject, i).routine, patched);

		if (score && score >= best)
			*position = i;
		best = MAX(best, score);
	}
	return best;
}

GArray *compilations_of(const struct subjects *subjects, uint32_t event, struct routine *routine,
			bool patched, guint *position)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct subject));

	for (guint i = 0; i < subjects->all->len; i++) {
		const struct subject *subject = &g_array_index(subjects->all, struct subject, i);

		if (subject->event == event && is_same_function(subject->routine, routine))
			g_array_append_vals(all, subject, 1);
	}
	if (!find(all, routine, patched, position))
		g_array_append_val(all, ((struct subject){ routine, event }));
	g_array_sort(all, earlier_first);
	find(all, routine, patched, position);
	return all;
}
