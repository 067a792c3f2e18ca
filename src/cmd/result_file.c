#include "cmd/result_file.h"

#include "base/scoped.h"
#include "profile/recording_guard.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
	PRIVATE = S_IRUSR | S_IWUSR
};

mode_t result_file_mode(const char *recording)
{
	struct stat status;
	int failed = g_strcmp0(recording, "-") == 0 ? fstat(STDIN_FILENO, &status)
						    : stat(recording ?: "perf.data", &status);

	if (failed || !S_ISREG(status.st_mode))
		return PRIVATE;
	/* What the recording allows to its own group is not meant for ours. */
	if (status.st_gid != getegid() && !(status.st_mode & S_IROTH))
		return PRIVATE;
	return (status.st_mode & DEFFILEMODE) | PRIVATE;
}

bool result_file_is_descriptor(const char *path)
{
	return g_str_has_prefix(path, "/dev/fd/") || g_str_has_prefix(path, "/dev/std") ||
	       g_str_has_prefix(path, "/proc/self/fd/");
}

static int open_at_end(const char *path, mode_t mode, GError **error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, mode);

	if (fd < 0)
		error_set_errno(error, "cannot write to %s", path);
	return fd;
}

int result_file_open(const char *path, GError **error)
{
	return refuse_recording(path, error) ? open_at_end(path, DEFFILEMODE, error) : -1;
}

/* Devices, pipes, our descriptors and links that lead nowhere yet have no file to replace. */
static bool is_written_in_place(const char *path)
{
	struct stat status;

	if (result_file_is_descriptor(path))
		return true;
	return stat(path, &status) == 0 ? !S_ISREG(status.st_mode) : lstat(path, &status) == 0;
}

struct content {
	const char *name; /* for messages */
	void (*write)(struct out *out, void *context);
	void *context;
};

static bool fill(int fd, const struct content *content, GError **error)
{
	scoped_out out;

	out_init(&out, fd);
	content->write(&out, content->context);
	return out_flush(&out, NULL) || fail_errno(error, "cannot write %s", content->name);
}

static bool give_name(int fd, const char *name)
{
	g_autofree char *own = g_strdup_printf("/proc/self/fd/%d", fd);

	return linkat(AT_FDCWD, own, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

/* Where it can, the file has no name until it is whole, so that a killed run leaves nothing. */
static bool replace(const char *path, mode_t mode, const struct content *content, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *temporary = g_strdup_printf("%s/.jitlens-%08x", folder, g_random_int());
	scoped_fd fd = access("/proc/self/fd", X_OK) == 0
			       ? open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode)
			       : -1;
	bool named = fd < 0;

	if (named)
		fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return fail_errno(error, "cannot create %s", content->name);
	if (fill(fd, content, error)) {
		named = named || give_name(fd, temporary);
		/* A network file system reports a full disk only when the file is closed. */
		if (named && close(g_steal_fd(&fd)) == 0 && rename(temporary, path) == 0)
			return true;
		error_set_errno(error, "cannot write %s", content->name);
	}
	if (named)
		unlink(temporary);
	return false;
}

bool result_file_write(const char *path, mode_t mode, void (*write)(struct out *out, void *context),
		       void *context, GError **error)
{
	const struct content content = { path, write, context };

	if (!refuse_recording(path, error))
		return false;
	if (is_written_in_place(path)) {
		scoped_fd fd = open_at_end(path, mode, error);

		return fd >= 0 && fill(fd, &content, error);
	}

	g_autofree char *existing = realpath(path, NULL);

	if (existing && access(existing, W_OK) < 0)
		return fail_errno(error, "cannot write to %s", path);
	return replace(existing ?: path, mode, &content, error);
}
