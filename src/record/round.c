#include "record/round.h"

#include "base/compare.h"

#define SHORTEST_TURN MILLISECOND

static int by_last_turn(const void *a, const void *b)
{
	return compare_u64((*(struct followed *const *)a)->last_turn,
			   (*(struct followed *const *)b)->last_turn);
}

/*
 * Gives each process an equal share of the time that is left. Those that have waited longest come
 * first, so a process that gets no turn before the deadline is at the front in the next round.
 */
static void give_turns(GPtrArray *due, bool last, uint64_t deadline)
{
	g_ptr_array_sort(due, by_last_turn);
	for (guint i = 0; i < due->len; i++) {
		uint64_t now = clock_now();
		uint64_t share = (deadline - MIN(now, deadline)) / (due->len - i);

		if (i && now >= deadline + OVERDRAFT_TIME)
			break;
		followed_take_turn(due->pdata[i], last, CLAMP(share, SHORTEST_TURN, ROUND_BUDGET));
	}
}

/* Keeps only the processes that are in their last look and have not finished it. */
static void keep_unfinished(GPtrArray *due, bool last)
{
	for (guint i = due->len; i-- > 0;) {
		const struct followed *followed = due->pdata[i];

		if (!(last || (followed->process && followed->process->ended)) ||
		    !(followed_has_names_to_read(followed) || followed_has_code_to_copy(followed)))
			g_ptr_array_remove_index_fast(due, i);
	}
}

static bool must_hurry(const struct capture_context *capture)
{
	return !capture->setup.lifetime || lifetime_deadline(capture->setup.lifetime) != TIME_NEVER;
}

/*
 * Repeats the turns until every process has finished. Once reading has taken longer than the time
 * that is left, the rest goes to sampled code alone. Time spent waiting for an answer does not
 * count.
 */
static void run_last_round(struct capture_context *capture, GPtrArray *due)
{
	uint64_t now = clock_now(), deadline = now + LAST_ROUND_BUDGET, busy = 0;

	while (due->len && now < deadline) {
		uint64_t start = now;

		if (must_hurry(capture))
			deadline = MIN(deadline, now + HURRIED_BUDGET);
		capture->only_sampled = busy > deadline - now;
		give_turns(due, true, MIN(deadline, now + HURRIED_BUDGET / 2));
		keep_unfinished(due, true);
		busy += clock_now() - start;
		if (due->len && clock_now() - start < ANSWER_PAUSE)
			g_usleep(ANSWER_PAUSE / MICROSECOND);
		now = clock_now();
	}
}

void round_run(struct capture_context *capture, GPtrArray *due, bool last)
{
	uint64_t start = clock_now();

	if (last) {
		run_last_round(capture, due);
		return;
	}
	give_turns(due, false, start + ROUND_BUDGET);
	/* A process that has ended gets more time, as its waiting samples are unwound next. */
	for (keep_unfinished(due, false); due->len && clock_now() < start + EXIT_ROUND_BUDGET;
	     keep_unfinished(due, false))
		give_turns(due, false, start + EXIT_ROUND_BUDGET);
}
