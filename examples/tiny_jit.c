/*
 * The least that a JIT has to do to be seen by a profiler: see docs/jit-authors.md. It generates
 * one function for x86-64, and calls it for a second.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The first two instructions and the last but one keep a frame pointer, which gives it its callers.
 */
static const unsigned char count_down[] = {
	0x55,		  /* push %rbp */
	0x48, 0x89, 0xe5, /* mov  %rsp, %rbp */
	0x48, 0xff, 0xcf, /* dec  %rdi */
	0x75, 0xfb,	  /* jne  the dec */
	0x5d,		  /* pop  %rbp */
	0xc3,		  /* ret */
};

/* One line gives it its name. Write that, and flush it, before the code first runs. */
static void announce(const void *code, size_t size, const char *name)
{
	static FILE *map;
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = map ? map : fopen(path, "w");
	if (map) {
		fprintf(map, "%lx %zx %s\n", (unsigned long)code, size, name);
		fflush(map);
	}
}

int main(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		return 1;
	memcpy(code, count_down, sizeof(count_down));
	if (mprotect(code, 4096, PROT_READ | PROT_EXEC) < 0)
		return 1;
	announce(code, sizeof(count_down), "count_down");
	while (clock() < CLOCKS_PER_SEC)
		((void (*)(long))code)(1000000);
	return 0;
}
