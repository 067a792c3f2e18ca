// Native work in known proportions: native MS [threads|children]
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sum;
static long milliseconds;

static long cpu_milliseconds()
{
	timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

// A function gets a frame only if it calls another, so each of these does.
#define SPIN(length)                                                              \
	for (long end = cpu_milliseconds() + (length); cpu_milliseconds() < end;) \
		for (int i = 0; i < 100000; i++)                                  \
	sum = sum + i

namespace shapes
{
template <typename T> struct Circle {
	__attribute__((noipa)) static void area(T length)
	{
		SPIN(length);
	}
};
} // namespace shapes

// Named as rustc would name geometry::measure.
void measure(long length) __asm__("_ZN8geometry7measure17h0123456789abcdefE");

__attribute__((noipa)) void measure(long length)
{
	SPIN(length);
}

extern "C" __attribute__((noipa)) void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		shapes::Circle<long>::area(milliseconds / 4);
	sum = 0;
}

// Through the PLT and into the vdso.
extern "C" __attribute__((noipa)) void ask_the_time(long length)
{
	for (long end = cpu_milliseconds() + length; cpu_milliseconds() < end;)
		for (int i = 0; i < 100000; i++)
			sum = time(nullptr);
}

extern "C" __attribute__((noipa)) void *helper(void *)
{
	pthread_setname_np(pthread_self(), "helper");
	SPIN(milliseconds);
	return nullptr;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[2] : "";
	pthread_t thread = 0;

	milliseconds = atol(argv[1]);
	if (!strcmp(mode, "threads"))
		pthread_create(&thread, nullptr, helper, nullptr);
	if (!strcmp(mode, "children") && fork() == 0)
		_exit(helper(nullptr) != nullptr);
	shapes::Circle<long>::area(milliseconds / 4);
	recurse(2);
	measure(milliseconds / 4);
	ask_the_time(milliseconds / 4);
	if (thread)
		pthread_join(thread, nullptr);
	wait(nullptr);
	return 0;
}
