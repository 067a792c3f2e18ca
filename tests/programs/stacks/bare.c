/* Needs no C library, so it builds for 32 bits wherever the compiler can. */
static volatile unsigned sink;

__attribute__((noinline)) static void leaf(void)
{
	for (unsigned i = 1; i < 100000; i++)
		sink = sink / i + i;
}

__attribute__((noinline)) static void middle(void)
{
	volatile char frame[40];

	frame[0] = 1;
	leaf();
	sink += frame[0];
}

void begin(void);

void begin(void)
{
	__asm__(".cfi_undefined eip");
	for (int i = 0; i < 500; i++)
		middle();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0)); /* exit(0) */
}
