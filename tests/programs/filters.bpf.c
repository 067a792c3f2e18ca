/* Two socket filters that only burn time, for bpf_run.c. Build with clang -target bpf. */

#define PROGRAM __attribute__((section("socket"), used))

enum {
	ROUNDS = 400
};

static unsigned (*const get_prandom_u32)(void) = (void *)7;

__attribute__((noinline)) static unsigned stir(unsigned seed)
{
	for (unsigned i = 0; i < ROUNDS; i++)
		seed = (seed ^ i) * 0x5bd1e995;
	return seed;
}

PROGRAM int first_filter(const unsigned *length)
{
	unsigned sum = stir(*length);

	for (unsigned i = 0; i < ROUNDS; i++)
		sum = (sum + i) * 0x1234567;
	return sum == get_prandom_u32();
}

PROGRAM int second_filter(const unsigned *length)
{
	unsigned product = *length;

	for (unsigned i = 0; i < ROUNDS; i++)
		product = (product ^ i) * 0x7654321;
	return product == 1;
}
