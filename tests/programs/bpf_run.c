/*
 * bpf_run OBJECT MILLISECONDS PROGRAM...
 *
 * Loads each program in turn, runs it for that much CPU time, and unloads it. It prints each one's
 * name, address and the CLOCK_MONOTONIC seconds between which it ran.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static unsigned long long address_of(int fd)
{
	unsigned long long address = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (size_t)&address };
	unsigned length = sizeof(info);

	bpf_obj_get_info_by_fd(fd, &info, &length);
	return address;
}

static int run(const char *path, const char *name, double duration)
{
	struct bpf_object *object = bpf_object__open(path);
	struct bpf_program *program;
	char packet[64] = { 0 };

	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, strcmp(bpf_program__name(program), name) == 0);
	if (bpf_object__load(object) < 0)
		return 1;

	int fd = bpf_program__fd(bpf_object__find_program_by_name(object, name));
	double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration;

	dprintf(1, "%s %#llx %f ", name, address_of(fd), seconds(CLOCK_MONOTONIC));
	while (seconds(CLOCK_THREAD_CPUTIME_ID) < end) {
		struct bpf_test_run_opts options = { .sz = sizeof(options),
						     .data_in = packet,
						     .data_size_in = sizeof(packet),
						     .repeat = 2000 };

		if (bpf_prog_test_run_opts(fd, &options) < 0)
			return 1;
	}
	dprintf(1, "%f\n", seconds(CLOCK_MONOTONIC));
	bpf_object__close(object);
	/* The kernel frees the code a little later, and then gives the next program its place. */
	usleep(300000);
	return 0;
}

int main(int argc, char **argv)
{
	for (int i = 3; i < argc; i++) {
		if (run(argv[1], argv[i], atof(argv[2]) / 1000))
			return 1;
	}
	return 0;
}
