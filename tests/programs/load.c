/*
 * Puts a load on the recorder: load threads|waiting|processes|mappings|loops COUNT.
 * Each thread, process, mapping or loop calls getppid() CALLS times, and nothing else calls it.
 * Waiting threads say "ready", and go on when their input ends.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	CALLS = 20,
	PAGE = 4096
};

static pthread_barrier_t everyone;

static void call(void)
{
	for (int i = 0; i < CALLS; i++)
		getppid();
}

static void *thread_main(void *unused)
{
	pthread_barrier_wait(&everyone);
	call();
	return unused;
}

static void make_threads(unsigned count, int wait)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	pthread_barrier_init(&everyone, NULL, count + 1);
	for (unsigned i = 0; i < count; i++) {
		if (pthread_create(&threads[i], &small, thread_main, NULL) != 0)
			abort();
	}
	if (wait) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	pthread_barrier_wait(&everyone);
	for (unsigned i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void make_processes(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		pid_t child = fork();

		if (child == 0) {
			call();
			_exit(0);
		}
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			abort();
	}
}

/* The page between two keeps the kernel from merging them. */
static void make_mappings(unsigned count)
{
	static const char code[] = "\xb8\x6e\0\0\0\x0f\x05\xc3"; /* getppid; ret */
	char *space = mmap(NULL, count * 2ul * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (unsigned i = 0; i < count; i++, space += 2ul * PAGE) {
		if (mprotect(space, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
			abort();
		memcpy(space, code, sizeof(code));
		for (int j = 0; j < CALLS; j++)
			((void (*)(void))space)();
	}
}

int main(int argc, char **argv)
{
	unsigned count = argc == 3 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;

	if (!count)
		return 2;
	if (strcmp(argv[1], "processes") == 0)
		make_processes(count);
	else if (strcmp(argv[1], "mappings") == 0)
		make_mappings(count);
	else if (strcmp(argv[1], "loops") == 0)
		while (count--)
			call();
	else
		make_threads(count, strcmp(argv[1], "waiting") == 0);
	return 0;
}
