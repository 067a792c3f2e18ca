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

/*
 * Repeats the turns of the processes that are in their last look, until they have finished. Once
 * reading has taken half of the very last round, the rest of it goes to sampled code alone.
 */
static void finish_last_looks(GPtrArray *due, bool last, uint64_t round_start)
{
	uint64_t deadline = round_start + (last ? LAST_ROUND_BUDGET : EXIT_ROUND_BUDGET);
	uint64_t busy = clock_now() - round_start;

	for (;;) {
		for (guint i = due->len; i-- > 0;) {
			const struct followed *followed = due->pdata[i];

			if (!(last || (followed->process && followed->process->ended)) ||
			    !(followed_has_names_to_read(followed) ||
			      followed_has_code_to_copy(followed)))
				g_ptr_array_remove_index_fast(due, i);
		}

		uint64_t start = clock_now();

		if (!due->len || start >= deadline)
			return;

		struct capture_context *capture = ((struct followed *)due->pdata[0])->capture;

		capture->only_sampled = last && busy > LAST_ROUND_BUDGET / 2;
		give_turns(due, last, deadline);

		uint64_t taken = clock_now() - start;

		busy += taken;
		if (taken < ANSWER_PAUSE)
			g_usleep(ANSWER_PAUSE / MICROSECOND);
	}
}

void round_run(GPtrArray *due, bool last)
{
	uint64_t start = clock_now();

	give_turns(due, last, start + (last ? LAST_ROUND_BUDGET / 2 : ROUND_BUDGET));
	finish_last_looks(due, last, start);
}
