#include "profile/recording_guard.h"

#include "base/files.h"
#include "base/scoped.h"
#include "perfdata/format.h"

#include <sys/stat.h>

bool refuse_recording(const char *path, GError **error)
{
	struct stat status;
	uint64_t magic = 0;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return true;

	scoped_fd fd = open_regular(path, NULL);

	if (fd < 0 || read_at(fd, &magic, sizeof(magic), 0) < 0)
		return fail_errno(error, "cannot check that %s is no recording", path);
	return !is_perf_magic(magic) ||
	       fail(error, ERROR_USAGE, "%s is a recording, and is not written over", path);
}
