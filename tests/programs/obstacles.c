/*
 * Gives a recorder far more work than it can do. It says "ready", and then runs spin() until it is
 * killed.
 *
 *   dwarf      its own DWARF takes many seconds to read
 *   moves      it keeps covering a huge executable mapping of a file with anonymous memory
 *   mappings   it has thousands of anonymous executable mappings, each beside one of a file
 *
 * Build it with -g0. The first needs -DSLOW_DWARF. The second needs a program without a build id,
 * or the recorder would read this small file in place of its huge copy.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define HUGE_SIZE (64ul << 30)

enum {
	PAGE = 4096,
	PAIRS = 30000,
	CODE = PROT_READ | PROT_EXEC,
};

#ifdef SLOW_DWARF
/* Millions of blocks, 500 deep. To find the sibling of each outer one, a reader passes them all. */
__asm__(".pushsection .debug_abbrev, \"\", @progbits\n"
	".byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x07, 0, 0\n" /* a unit, with an address and a size */
	".byte 2, 0x0b, 1, 0, 0\n"			   /* a block with children */
	".byte 3, 0x0b, 0, 0, 0, 0\n"			   /* one without */
	".section .debug_info, \"\", @progbits\n"
	".long 2f - 1f\n"
	"1: .short 4; .long 0; .byte 8\n"
	".byte 1; .quad spin, 4096\n"
	".fill 500, 1, 2; .fill 8000000, 1, 3; .fill 501, 1, 0\n"
	"2: .popsection\n");
#endif

void spin(void);

__attribute__((noinline)) void spin(void)
{
	for (volatile unsigned i = 0; i < 20000000; i++)
		continue;
}

static void *map(void *address, size_t size, int protection, int file)
{
	int flags = MAP_PRIVATE | MAP_NORESERVE | (address ? MAP_FIXED : 0);
	void *memory =
		mmap(address, size, protection, file < 0 ? flags | MAP_ANONYMOUS : flags, file, 0);

	if (memory == MAP_FAILED)
		abort();
	return memory;
}

/* A copy of this program, followed by a hole. */
static int make_huge_file(int program)
{
	int file = open("huge", O_RDWR | O_CREAT | O_TRUNC, 0700);

	if (sendfile(file, program, NULL, 1 << 20) < 0 || ftruncate(file, HUGE_SIZE) < 0)
		abort();
	return file;
}

int main(int argc, char **argv)
{
	const char *kind = argc == 2 ? argv[1] : "";
	int program = open("/proc/self/exe", O_RDONLY);
	int huge = strcmp(kind, "moves") == 0 ? make_huge_file(program) : -1;
	char *space = map(NULL, HUGE_SIZE, PROT_NONE, -1);

	for (size_t i = 0; strcmp(kind, "mappings") == 0 && i < PAIRS; i++) {
		map(space + 2 * i * PAGE, PAGE, PROT_READ, program);
		map(space + (2 * i + 1) * PAGE, PAGE, CODE, -1);
	}
	for (unsigned round = 0;; round++) {
		if (huge >= 0)
			map(map(space, HUGE_SIZE, CODE, huge), HUGE_SIZE, CODE, -1);
		spin();
		if (round == 10) {
			puts("ready");
			fflush(stdout);
		}
	}
}
