/*
 * Changes while its recorder, which is its parent, is losing records. Its arguments are steps:
 *
 *   cpu:N          goes on on the Nth of the CPUs that it was given, from 0
 *   lose, resume   stops the recorder and fills this CPU's ring; lets the recorder go on
 *   spin:MS        runs that long in SPIN(), its own or that of the latest library
 *   steady:MS      runs that long in steady()
 *   load:PATH      closes the last library, and loads a build of this file in its place
 *   exec:PATH      goes on in another build
 *   fork, thread   goes on in a child, or in a new thread
 *   name:NAME      names the thread
 *   mark:NAME      prints the name, the time and the process
 *   sleep:MS       waits
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void SPIN(long rounds);
void steady(long rounds);

/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */
__attribute__((noipa)) void SPIN(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		continue;
}

/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */
__attribute__((noipa)) void steady(long rounds)
{
	for (volatile long i = rounds; i > 0; i--)
		continue;
}

void (*spinner)(long) = SPIN;

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void run_for(void (*function)(long), long milliseconds)
{
	double end = seconds(CLOCK_THREAD_CPUTIME_ID) + (double)milliseconds / 1000;

	while (seconds(CLOCK_THREAD_CPUTIME_ID) < end)
		function(300000);
}

static pid_t recorder(void)
{
	return (pid_t)strtol(getenv("RECORDER") ?: "", NULL, 10);
}

static void move_to(long index)
{
	cpu_set_t given, chosen;

	sched_getaffinity(recorder(), sizeof(given), &given);
	CPU_ZERO(&chosen);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &given) && index-- == 0)
			CPU_SET(cpu, &chosen);
	}
	if (sched_setaffinity(0, sizeof(chosen), &chosen) < 0)
		abort();
}

/* Each renaming is a record. The pauses let the recorder catch up, and then come to a stop. */
static void lose(void)
{
	char name[16];

	usleep(100000);
	kill(recorder(), SIGSTOP);
	usleep(100000);
	prctl(PR_GET_NAME, name);
	for (int i = 0; i < 5000; i++)
		prctl(PR_SET_NAME, name);
}

static void load(const char *path)
{
	static void *library;

	if (library)
		dlclose(library);
	library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
	spinner = *(void (**)(long))dlsym(library, "spinner");
	printf("%s %p\n", path, (void *)spinner);
}

static int is(const char *step, const char *name)
{
	return strncmp(step, name, strlen(name)) == 0;
}

static void *take_steps(void *steps)
{
	for (char **step = steps; *step; step++) {
		char *argument = strchrnul(*step, ':') + (strchr(*step, ':') != NULL);
		long number = strtol(argument, NULL, 10);
		pthread_t thread;

		if (is(*step, "cpu:")) {
			move_to(number);
		} else if (is(*step, "lose")) {
			lose();
		} else if (is(*step, "resume")) {
			kill(recorder(), SIGCONT);
		} else if (is(*step, "spin:") || is(*step, "steady:")) {
			run_for(is(*step, "spin:") ? spinner : steady, number);
		} else if (is(*step, "load:")) {
			load(argument);
		} else if (is(*step, "exec:")) {
			*step = argument;
			execv(argument, step);
		} else if (is(*step, "fork") && fork() > 0) {
			wait(NULL);
			kill(recorder(), SIGCONT);
			usleep(500000);
			break;
		} else if (is(*step, "thread")) {
			pthread_create(&thread, NULL, take_steps, step + 1);
			pthread_join(thread, NULL);
			break;
		} else if (is(*step, "name:")) {
			prctl(PR_SET_NAME, argument);
		} else if (is(*step, "mark:")) {
			printf("%s %.6f %d\n", argument, seconds(CLOCK_MONOTONIC), getpid());
		} else if (is(*step, "sleep:")) {
			usleep((useconds_t)number * 1000);
		}
	}
	return NULL;
}

int main(int count, char **steps)
{
	char parent[16];

	snprintf(parent, sizeof(parent), "%d", getppid());
	setenv("RECORDER", parent, 0);
	setvbuf(stdout, NULL, _IONBF, 0);
	take_steps(steps + (count > 0));
	return 0;
}
