#include "process/named_file.h"

#include "process/maps.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static char *true_path(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	return g_file_read_link(link, NULL);
}

/* Whether each folder between the process's root and a file is its user's, or open to everyone. */
static bool may_reach(const struct process_handle *handle, const char *path)
{
	g_autofree char *root = true_path(handle->root);

	if (!root || !g_str_has_prefix(path, root))
		return false;

	g_autofree char *inner = g_strdup(path + (strcmp(root, "/") == 0 ? 0 : strlen(root)));

	for (char *slash; (slash = strrchr(inner, '/')) && slash > inner;) {
		*slash = '\0';

		scoped_fd folder = process_handle_resolve(handle, inner);
		struct stat status;

		if (fstat(folder, &status) < 0 ||
		    !(status.st_mode & S_IXOTH || process_handle_has_user(handle, status.st_uid)))
			return false;
	}
	return *inner == '/';
}

/* In an overlay, a mapping may have the device of the layer below. */
static bool is_mapped(const struct process_handle *handle, const char *path,
		      const struct stat *status)
{
	bool is_whole;
	g_autoptr(GArray) mappings =
		process_mappings_within(handle->pid, MAPPINGS_BUDGET / 10, &is_whole, NULL);

	for (guint i = 0; mappings && i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (mapping->inode == status->st_ino &&
		    (makedev(mapping->major, mapping->minor) == status->st_dev ||
		     strcmp(mapping->path, path) == 0))
			return true;
	}
	return false;
}

static bool may_read(const struct process_handle *handle, int fd)
{
	g_autofree char *path = true_path(fd);
	struct stat status;

	if (!path || fstat(fd, &status) < 0)
		return false;
	if (process_handle_has_user(handle, status.st_uid))
		return true;
	if (status.st_mode & S_IROTH &&
	    (may_reach(handle, path) || (handle->later && may_reach(handle->later, path))))
		return true;
	return is_mapped(handle, path, &status);
}

int process_open_named_file(const struct process_handle *handle, const char *path, GError **error)
{
	scoped_fd fd = process_handle_open_binary(handle, path, error);

	if (fd < 0 || may_read(handle, fd))
		return g_steal_fd(&fd);
	error_set(error, ERROR_DENIED,
		  "%s does not belong to the user of process %d and is not readable by everyone",
		  path, handle->pid);
	return -1;
}
