/*
 * Has stacks that no copy holds: `beyond MODE`. Build it with frame pointers, which all functions
 * then keep but those that are marked.
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define CALLED __attribute__((noinline))
/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */
#define FRAMELESS __attribute__((noinline, optimize("omit-frame-pointer")))

static volatile unsigned long sink;
static volatile sig_atomic_t handled;

CALLED static void work(void)
{
	volatile unsigned long sum = 0;

	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
		for (int i = 0; i < 500000; i++)
			sum += sink;
	}
}

CALLED static void large(int levels)
{
	volatile char frame[20000];

	/* The kernel stops copying at a page that has never been touched. */
	for (size_t i = 0; i < sizeof(frame); i += 1000)
		frame[i] = 1;
	if (levels)
		large(levels - 1);
	else
		work();
	sink += frame[0];
}

FRAMELESS static void gap(void)
{
	large(9);
	sink++;
}

CALLED static void before_gap(void)
{
	gap();
	sink++;
}

CALLED static void *thread_main(void *unused)
{
	work();
	large(9);
	return unused;
}

CALLED static void handler(int number)
{
	work();
	handled = number;
}

CALLED static void interrupted(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20000 }, NULL);
	while (!handled)
		sink++;
}

static void odd(int levels);

FRAMELESS static void even(int levels)
{
	volatile char frame[200];

	frame[0] = 1;
	if (levels)
		odd(levels - 1);
	else
		work();
	sink += frame[0];
}

FRAMELESS static void odd(int levels)
{
	volatile char frame[300];

	frame[0] = 2;
	even(levels - 1);
	sink += frame[0];
}

/* Its two callers leave the same bytes at the top of the stack. Only the mask tells them apart. */
FRAMELESS static void set_mask(mode_t mask)
{
	volatile char frame[2000];

	frame[0] = 1;
	umask(mask);
	sink += frame[0];
}

FRAMELESS static void sets_one(void)
{
	set_mask(1);
	sink++;
}

FRAMELESS static void sets_two(void)
{
	set_mask(2);
	sink++;
}

CALLED static void sets_three(void)
{
	volatile char frame[2000];

	frame[0] = 1;
	umask(3);
	sink += frame[0];
}

CALLED static void set_masks(int rounds, bool pauses)
{
	for (int i = 0; i < rounds; i++) {
		sets_one();
		sets_two();
		sets_three();
		if (pauses)
			usleep(2000);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2)
		return 2;
	if (strcmp(argv[1], "large") == 0) {
		work();
		large(9);
		pthread_create(&thread, NULL, thread_main, NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(argv[1], "gap") == 0) {
		before_gap();
	} else if (strcmp(argv[1], "signal") == 0) {
		work();
		interrupted();
	} else if (strcmp(argv[1], "recursion") == 0) {
		even(1000);
		even(3000);
	} else {
		bool quiet = strcmp(argv[1], "quiet") == 0;

		set_masks(quiet ? 50 : 10000, quiet);
	}
	return 0;
}
