/*
 * Keeps starting threads, each of which starts the next: `spawner IDLE CHAINS LIFE`. It has IDLE
 * threads that only wait, and CHAINS lines of descent whose threads live for LIFE microseconds.
 *
 * It says "ready". When its input ends, the threads that are alive call getppid() CALLS times each,
 * and it prints their number. Nothing else calls getppid().
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	CALLS = 20,
	/* A thread starts its successor after this part of its life. */
	GENERATIONS = 8,
};

static pthread_attr_t detached;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool ending;
static atomic_int alive, callers;
static unsigned life;

static void start(void *(*function)(void *))
{
	pthread_t thread;

	alive++;
	if (pthread_create(&thread, &detached, function, NULL) != 0)
		abort();
}

static void *wait_and_call(void *unused)
{
	pthread_rwlock_rdlock(&gate);
	for (int i = 0; i < CALLS; i++)
		getppid();
	callers++;
	alive--;
	return unused;
}

static void *link_of_chain(void *unused)
{
	usleep(life / GENERATIONS);
	if (!ending)
		start(link_of_chain);
	usleep(life - life / GENERATIONS);
	if (ending)
		return wait_and_call(unused);
	alive--;
	return unused;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	life = (unsigned)atoi(argv[3]);
	pthread_attr_init(&detached);
	pthread_attr_setstacksize(&detached, 64 << 10);
	pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
	pthread_rwlock_wrlock(&gate);
	for (int i = 0; i < atoi(argv[1]); i++)
		start(wait_and_call);
	for (int i = 0; i < atoi(argv[2]); i++)
		start(link_of_chain);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	ending = true;
	pthread_rwlock_unlock(&gate);
	while (alive)
		usleep(1000);
	printf("%d\n", callers);
	return 0;
}
