/* Runs generated code that keeps no frame pointer: `slow_jit MS_UNNAMED MS_NAMED [LINES]`. LINES
 * other lines come before its own in the map. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
	NOPS = 100
};

static size_t generate(unsigned char *code)
{
	/*
	 * sub $40, %rsp; the loop; dec %edi; jnz; lea 2(%rip), %rax; jmp *%rax; add $40, %rsp; ret.
	 * The indirect jump hides the return, so it takes its name to unwind it.
	 */
	static const unsigned char start[] = { 0x48, 0x83, 0xec, 40 };
	static const unsigned char end[] = {
		0xff, 0xcf, 0x75, 256 - NOPS - 4, 0x48, 0x8d, 0x05, 2,	0,
		0,    0,    0xff, 0xe0,		  0x48, 0x83, 0xc4, 40, 0xc3
	};

	memcpy(code, start, sizeof(start));
	memset(code + sizeof(start), 0x90, NOPS);
	memcpy(code + sizeof(start) + NOPS, end, sizeof(end));
	return sizeof(start) + NOPS + sizeof(end);
}

__attribute__((noinline)) static void drive(void (*code)(int), const char *milliseconds)
{
	clock_t end = clock() + strtol(milliseconds, NULL, 10) * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		code(100000);
}

int main(int argc, char **argv)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = argc >= 3 && code != MAP_FAILED ? fopen(path, "w") : NULL;

	if (!map)
		return 2;

	size_t size = generate(code);

	drive(code, argv[1]);
	for (long left = argc > 3 ? strtol(argv[3], NULL, 10) : 0; left > 0; left--)
		fprintf(map, "%lx 10 filler\n", left * 16);
	fprintf(map, "%p %zx generated\n", code, size);
	fclose(map);
	drive(code, argv[2]);
	return 0;
}
