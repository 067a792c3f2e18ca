/* A process whose first thread ends, while another runs until it is killed. */
#include <pthread.h>
#include <stddef.h>

static volatile int stop;

static void *carry_on(void *argument)
{
	while (!stop)
		continue;
	return argument;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, carry_on, NULL);
	pthread_exit(NULL);
}
