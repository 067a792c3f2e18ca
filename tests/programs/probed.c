/*
 * probed COMMAND...   runs a command while a slow eBPF program is on the tracepoint of getppid()
 * probed              calls getppid() for half a second of CPU time
 */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int load(void)
{
	const struct bpf_insn code[] = {
		{ BPF_ALU64 | BPF_MOV, BPF_REG_0, .imm = 20000 },
		{ BPF_ALU64 | BPF_SUB, BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_JNE, BPF_REG_0, .off = -2 },
		{ BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_TRACEPOINT, "slow_probe", "MIT", code, 4, NULL);
}

static int attach(int program)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr) };
	FILE *file = fopen("/sys/kernel/tracing/events/syscalls/sys_enter_getppid/id", "r");
	char id[16];

	if (!file || !fgets(id, sizeof(id), file))
		return -1;
	fclose(file);
	attr.config = strtoul(id, NULL, 10);
	return ioctl((int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0), PERF_EVENT_IOC_SET_BPF,
		     program);
}

int main(int argc, char **argv)
{
	int status = 1;

	while (argc == 1 && clock() < CLOCKS_PER_SEC / 2) {
		for (int i = 0; i < 100; i++)
			getppid();
	}
	if (argc == 1)
		return 0;
	if (attach(load()) < 0)
		return 1;
	if (fork() == 0)
		_exit(execvp(argv[1], argv + 1));
	wait(&status);
	return status != 0;
}
