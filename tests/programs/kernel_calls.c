/*
 * Makes the kernel do known things a known number of times. Its mark is umask(), which nothing
 * else calls.
 *
 *   family          marks once, as do two children and four grandchildren; each prints its pid
 *   marks N         marks N times
 *   naps N MS       sleeps and marks, N times
 *   threads         two threads print their ids and mark for ever; a third joins on SIGUSR1
 *   xattr N SIZE    has the kernel allocate SIZE bytes, N times
 *   faults N        touches N new pages
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

static void family(int generations)
{
	dprintf(1, "member %d\n", getpid());
	umask(022);
	for (int child = 0; generations && child < 2; child++) {
		if (fork() == 0) {
			family(generations - 1);
			_exit(0);
		}
		wait(NULL);
	}
}

static void naps(long count, long milliseconds)
{
	for (long i = 0; i < count; i++) {
		if (milliseconds)
			usleep(milliseconds * 1000);
		umask(022);
	}
}

static void *mark_for_ever(void *unused)
{
	dprintf(1, "thread %d\n", gettid());
	naps(1000000, 20);
	return unused;
}

static void threads(void)
{
	pthread_t thread;
	sigset_t cue;
	int number;

	sigemptyset(&cue);
	sigaddset(&cue, SIGUSR1);
	sigprocmask(SIG_BLOCK, &cue, NULL);
	for (int i = 0; i < 3; i++) {
		if (i == 2)
			sigwait(&cue, &number);
		pthread_create(&thread, NULL, mark_for_ever, NULL);
	}
	pause();
}

/* The kernel copies the value before it finds that /proc takes no attributes. */
static void xattr(long count, long size)
{
	static const char value[4096];

	for (long i = 0; i < count; i++)
		setxattr("/proc", "user.test", value, size, 0);
}

static void faults(long count)
{
	long page = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, count * page, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		memory[i * page] = 1;
}

int main(int argc, char **argv)
{
	const char *job = argc > 1 ? argv[1] : "";
	long first = argc > 2 ? atol(argv[2]) : 0, second = argc > 3 ? atol(argv[3]) : 0;

	if (strcmp(job, "family") == 0)
		family(2);
	else if (strcmp(job, "marks") == 0 || strcmp(job, "naps") == 0)
		naps(first, second);
	else if (strcmp(job, "threads") == 0)
		threads();
	else if (strcmp(job, "xattr") == 0)
		xattr(first, second);
	else if (strcmp(job, "faults") == 0)
		faults(first);
	else
		return 2;
	return 0;
}
