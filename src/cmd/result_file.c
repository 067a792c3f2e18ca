#include "cmd/result_file.h"

#include "base/scoped.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool stat_recording(const char *path, struct stat *status)
{
	return (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, status) : stat(path, status)) == 0;
}

bool result_file_check(const char *path, const char *recording, GError **error)
{
	struct stat a, b;

	if (stat(path, &a) == 0 && S_ISREG(a.st_mode) &&
	    stat_recording(recording ?: "perf.data", &b) && a.st_dev == b.st_dev &&
	    a.st_ino == b.st_ino)
		return fail(error, ERROR_USAGE, "%s is the recording, and is not written over",
			    path);
	return true;
}

bool result_file_write(const char *path, void (*write)(struct out *out, void *context),
		       void *context, GError **error)
{
	scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
	struct stat status;

	if (fd < 0)
		return fail_errno(error, "cannot create %s", path);

	scoped_out out;

	out_init(&out, fd);
	write(&out, context);
	if (out_flush(&out, NULL))
		return true;
	error_set_errno(error, "cannot write %s", path);
	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
		unlink(path);
	return false;
}
