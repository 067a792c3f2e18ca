#include "remote/memory.h"

#include "base/files.h"
#include "process/status.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/uio.h>

ssize_t thread_read_some(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };

	return process_vm_readv(tid, &local, 1, &remote, 1, 0);
}

ssize_t process_read_some(pid_t pid, uint64_t address, void *buffer, size_t size)
{
	ssize_t count = thread_read_some(pid, address, buffer, size);

	if (count >= 0 || errno != ESRCH)
		return count;
	return thread_read_some(process_living_thread(pid), address, buffer, size);
}

const char *process_read_cure(void)
{
	int64_t scope = read_number(YAMA_SCOPE_PATH, 0);

	if (scope >= 3)
		return "kernel.yama.ptrace_scope is 3, which only a reboot lowers";
	if (scope > 0)
		return "run as root, or allow it with: sudo sysctl kernel.yama.ptrace_scope=0";
	return "run as root or with CAP_SYS_PTRACE (it is another user's, or not dumpable)";
}

bool process_read(pid_t pid, uint64_t address, void *buffer, size_t size, GError **error)
{
	ssize_t count = process_read_some(pid, address, buffer, size);

	if (count == (ssize_t)size)
		return true;
	if (count >= 0 || errno == EFAULT)
		return fail(error, ERROR_FAILED,
			    "address 0x%" PRIx64 " is not mapped readable in process %d",
			    address + (uint64_t)MAX(count, 0), pid);
	if (errno == ESRCH)
		return fail(error, ERROR_MISSING, "process %d has exited", pid);
	if (errno == EPERM)
		return fail(error, ERROR_DENIED, "may not read the memory of process %d: %s", pid,
			    process_read_cure());
	return fail_errno(error, "cannot read the memory of process %d", pid);
}
