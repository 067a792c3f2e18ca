/*
 * A program that does to its own code what real ones do. Its arguments are steps:
 *
 *   spin:MS        runs that long in spin()
 *   move           moves the pages of spin() to anonymous memory, as programs do for huge pages
 *   move-slowly    the same, but it stays writable, and is filled only after a pause
 *   replace        puts other code in its place
 *   load:PATH      loads a build of this file as a library, whose spin() the later steps use
 *   name:NAME      starts a thread with this name for each later spin
 *   wait           prints "ready" and waits for a line
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
	PAGE = 4096
};

#ifndef SPIN
#define SPIN spin
#endif

/* It has a page to itself, so that the code that moves it is not moved. */
/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */
__attribute__((noipa, aligned(PAGE), section("lonely"))) long SPIN(long rounds);
/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */
__attribute__((noipa, aligned(PAGE), section("lonely"))) long SPIN(long rounds)
{
	volatile long sum = 0;

	while (rounds--)
		sum += rounds; /* the hot line */
	return sum;
}
__asm__(".pushsection lonely, 1, \"ax\"; .balign 4096; .popsection");

long (*spinner)(long) = SPIN;

static void *run_for(void *milliseconds)
{
	struct timespec start, now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do {
		spinner(200000);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 <
		 (intptr_t)milliseconds);
	return NULL;
}

static void move(const char *how)
{
	static char copy[PAGE];
	void *page = (void *)spinner;

	memcpy(copy, page, PAGE);
	if (strcmp(how, "replace") == 0)
		copy[PAGE - 1] ^= 1;
	if (mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != page)
		abort();
	if (strcmp(how, "move-slowly") == 0)
		usleep(30000);
	memcpy(page, copy, PAGE);
	if (strcmp(how, "move-slowly") != 0)
		mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

static const char *name;

static void *run_named(void *milliseconds)
{
	prctl(PR_SET_NAME, name);
	return run_for(milliseconds);
}

static void spin_in_thread(void *milliseconds)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run_named, milliseconds);
	pthread_join(thread, NULL);
}

int main(int count, char **steps)
{
	for (char **step = steps + 1; step < steps + count; step++) {
		const char *argument = strchrnul(*step, ':') + (strchr(*step, ':') != NULL);
		void *milliseconds = (void *)strtol(argument, NULL, 10);

		if (strncmp(*step, "spin:", 5) == 0 && name) {
			spin_in_thread(milliseconds);
		} else if (strncmp(*step, "spin:", 5) == 0) {
			run_for(milliseconds);
		} else if (strncmp(*step, "name:", 5) == 0) {
			name = argument;
		} else if (strncmp(*step, "load:", 5) == 0) {
			spinner = *(long (**)(long))dlsym(
				dlopen(argument, RTLD_NOW | RTLD_DEEPBIND), "spinner");
		} else if (strcmp(*step, "wait") == 0) {
			puts("ready");
			fflush(stdout);
			getchar();
		} else {
			move(*step);
		}
	}
	return 0;
}
