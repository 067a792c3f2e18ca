/*
 * A seed for the fuzzer of ELF files. In few bytes and with no header, it has inlined functions,
 * calls through the PLT, an alias, a local function, a mangled name and a frame that is realigned.
 */
struct pair {
	long first, second;
};

long outside(volatile void *place);
extern long (*const table[])(struct pair *);

static inline __attribute__((always_inline)) long inner(struct pair *pair)
{
	return outside(pair) * pair->first;
}

static inline __attribute__((always_inline)) long outer(struct pair *pair)
{
	long sum = 0;

	while (pair->second--)
		sum += inner(pair);
	return sum;
}

static __attribute__((noinline)) long realigned(long size)
{
	_Alignas(128) volatile char aligned[128];

	return outside(aligned) + outside(__builtin_alloca(size));
}

long mangled(struct pair *pair) __asm__("_ZN5space7mangledEP4pair");

long mangled(struct pair *pair)
{
	return table[pair->first](pair) + realigned(pair->second);
}

long entry(struct pair *pair)
{
	return outer(pair) + mangled(pair);
}

long other_name(struct pair *pair) __attribute__((alias("entry")));
