/*
 * listing_jit OBJECT...
 *
 * Lists each object for a debugger in turn, calls its code for 150 ms, and takes it off the list.
 * Every one gets the same entry, buffer and place for its code. It prints each one's name and
 * times. An object named "cycle" makes the list endless instead.
 */
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

struct entry {
	struct entry *next, *previous;
	const void *object;
	unsigned long size;
};

static volatile struct {
	unsigned version, action;
	struct entry *changed, *first;
} __jit_debug_descriptor = { 1 }; /* NOLINT: the interface sets this name. */

static unsigned long buffer[8192];

static double now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static size_t load(const char *path, void *code)
{
	FILE *file = fopen(path, "r");
	size_t size = file ? fread(buffer, 1, sizeof(buffer), file) : 0;
	const Elf64_Ehdr *header = (const void *)buffer;
	Elf64_Shdr *text = (Elf64_Shdr *)((char *)buffer + header->e_shoff) + 1;

	if (!file)
		return 0;
	fclose(file);
	text->sh_addr = (size_t)code;
	memcpy(code, (char *)buffer + text->sh_offset, text->sh_size);
	return size;
}

int main(int argc, char **argv)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static struct entry entry = { .object = buffer };

	for (int i = 1; i < argc; i++) {
		double start = now(CLOCK_MONOTONIC), end = now(CLOCK_THREAD_CPUTIME_ID) + 0.15;

		if (strcmp(argv[i], "cycle") == 0)
			entry.next = entry.previous = &entry;
		else
			entry.size = load(argv[i], code);
		__jit_debug_descriptor.first = __jit_debug_descriptor.changed = &entry;
		__jit_debug_descriptor.action = 1;
		while (now(CLOCK_THREAD_CPUTIME_ID) < end)
			((void (*)(void))code)();
		__jit_debug_descriptor.first = NULL;
		__jit_debug_descriptor.action = 2;
		printf("%s %f %f\n", argv[i], start, now(CLOCK_MONOTONIC));
	}
	return 0;
}
