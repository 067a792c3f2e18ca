/*
 * Code without a name calls a function that never returns, and another function follows that call.
 * The caller keeps a frame pointer, and has a pointer to code where a return address might be.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static const unsigned char code[] = {
	0x55, 0x48, 0x89, 0xe5, /* push %rbp; mov %rsp, %rbp */
	0x56, 0x56,		/* push %rsi, twice */
	0xff, 0xd7,		/* call *%rdi */
	0x31, 0xc0, 0xc3,	/* the next function: xor %eax, %eax; ret */
};

static void never_returns(void)
{
	while (clock() < CLOCKS_PER_SEC / 4) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
	}
	exit(0);
}

int main(void)
{
	void *place = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(place, code, sizeof(code));
	((void (*)(void (*)(void), char *))place)(never_returns, (char *)qsort + 1);
	return 1;
}
