/* Spins in one native function until it is killed. */
static __attribute__((noinline)) void native_loop(void)
{
	for (volatile unsigned count = 0;; count++)
		;
}

int main(void)
{
	native_loop();
}
