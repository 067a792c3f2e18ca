/* For lli. Usage: for_lli ROUNDS. With a second argument, it waits for a line before each run. */
#include <stdio.h>
#include <stdlib.h>

static volatile long kept;

static inline __attribute__((always_inline)) long mix(long total, long i)
{
	return total * 1234567 + i / (kept | 3);
}

__attribute__((noinline)) long hot(long count)
{
	long total = 0;

	for (long i = 0; i < count; i++)
		total = mix(total, i);
	return total;
}

/* Its frame is large and it keeps no frame pointer, so only its unwind table leads on. */
__attribute__((noinline)) long outer(long count)
{
	volatile long room[200];

	room[count % 200] = hot(count);
	return room[count % 200];
}

int main(int argc, char **argv)
{
	while (argc < 3 || (puts("idle"), fflush(stdout), getchar() != EOF)) {
		for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
			kept = outer(1000000 + i) & 1;
		if (argc < 3)
			break;
	}
	return 0;
}
