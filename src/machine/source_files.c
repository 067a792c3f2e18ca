#include "machine/source_files.h"

#include "base/clock.h"
#include "base/files.h"
#include "process/handle.h"

#include <fcntl.h>
#include <sys/stat.h>

static int open_folder(const char *path)
{
	return path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* The folder counts as the root, so that neither ".." nor a link leads out of it. */
static int open_under(int folder, const char *path, uint64_t strip)
{
	for (const char *slash; strip && *path && (slash = strchr(path + 1, '/')); strip--)
		path = slash;
	return process_handle_open_binary(&(struct process_handle){ .root = folder }, path, NULL);
}

static char *true_path(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	return g_file_read_link(link, NULL);
}

/* Whether everyone may read a file, and enter each folder that leads to it from `top`. */
static bool is_public(const char *top, int fd)
{
	g_autofree char *path = true_path(fd);
	struct stat status;

	if (!top || !path || !g_str_has_prefix(path, top) || fstat(fd, &status) < 0 ||
	    !(status.st_mode & S_IROTH))
		return false;
	for (char *slash; (slash = strrchr(path, '/')) && slash > path + strlen(top);) {
		*slash = '\0';
		if (stat(path, &status) < 0 || !(status.st_mode & S_IXOTH))
			return false;
	}
	return true;
}

/* The profiled program chooses the path, and listings get passed on. */
static bool is_secret(const char *top, int fd)
{
	return geteuid() == 0 && !is_public(top, fd);
}

static int open_in_symfs(const struct dso_set *set, const char *path)
{
	scoped_fd root = open_folder(set->options.symfs);
	scoped_fd fd = open_under(root, path, 0);
	g_autofree char *top = fd >= 0 ? true_path(root) : NULL;

	if (fd < 0 || !is_secret(top, fd))
		return g_steal_fd(&fd);
	notice(set->notices,
	       "%s is not readable by everyone, so its text is left out; --prefix %s shows it anyway",
	       path, set->options.symfs);
	return -1;
}

static bool is_newer(int fd, const struct dso_set *set)
{
	struct stat status;

	return set->recorded && fstat(fd, &status) == 0 &&
	       time_of_timespec(status.st_mtim) > set->recorded;
}

/* NULL where the text may stand beside the instructions. */
static const char *objection_to(int fd, const struct dso_set *set)
{
	if (is_secret("/", fd))
		return "is not readable by everyone";
	return is_newer(fd, set) ? "is newer than the recording" : NULL;
}

static int open_in_place(const struct dso_set *set, const char *path)
{
	scoped_fd fd = open_regular(path, NULL);
	const char *objection = fd >= 0 ? objection_to(fd, set) : NULL;

	if (!objection)
		return g_steal_fd(&fd);
	notice(set->notices, "%s %s, so its text is left out; --prefix %s shows it anyway", path,
	       objection, path[0] == '/' ? "/" : ".");
	return -1;
}

static int open_in_prefix(const struct dso_set *set, const char *path)
{
	scoped_fd prefix = open_folder(set->options.source_prefix);

	return open_under(prefix, path, set->options.prefix_strip);
}

int source_file_open(const struct dso_set *set, const char *path)
{
	int fd = open_in_prefix(set, path);

	if (fd < 0)
		fd = open_in_symfs(set, path);
	return fd < 0 ? open_in_place(set, path) : fd;
}

int source_file_find(const struct dso_set *set, const char *path, struct source_doubts *doubts)
{
	scoped_fd root = open_folder(set->options.symfs);
	int fd = open_in_prefix(set, path);

	*doubts = (struct source_doubts){ 0 };
	if (fd >= 0)
		return fd;
	fd = open_under(root, path, 0);
	if (fd >= 0) {
		g_autofree char *top = true_path(root);

		doubts->is_secret = is_secret(top, fd);
		return fd;
	}
	fd = open_regular(path, NULL);
	if (fd >= 0)
		*doubts = (struct source_doubts){ is_secret("/", fd), is_newer(fd, set) };
	return fd;
}
