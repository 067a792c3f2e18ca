#include "doctor/rights.h"

#include "base/files.h"
#include "kernel/event_open.h"
#include "remote/memory.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

/* Its inode number, which is fixed in the kernel. */
#define FIRST_USER_NAMESPACE 0xeffffffd

bool has_right(unsigned capability)
{
	struct stat status;

	return has_capability(capability) &&
	       (stat("/proc/self/ns/user", &status) < 0 || status.st_ino == FIRST_USER_NAMESPACE);
}

/* Not setcap: on the program, these capabilities would make every user as good as root. */
const char *mend_by_rights(void)
{
	return geteuid() ? "sudo jitlens ..."
			 : "run on the host, or in a container from: docker run --privileged ...";
}

const char *mend_for_yama(void)
{
	int64_t scope = read_number(YAMA_SCOPE_PATH, 0);

	if (scope >= 3)
		return "take kernel.yama.ptrace_scope out of /etc/sysctl.d, then: sudo reboot";
	return scope > 0 && !has_right(CAP_SYS_PTRACE) ? "sudo sysctl kernel.yama.ptrace_scope=0"
						       : NULL;
}
