#include "process/view.h"

#include "base/clock.h"
#include "process/status.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

static int open_own_root(void)
{
	return open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static uint64_t wall_time_of_ticks(uint64_t ticks)
{
	uint64_t boot = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);

	return boot + ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool is_same_file(int fd, const char *path)
{
	struct stat a, b;

	return fstat(fd, &a) == 0 && stat(path, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

/* Once a mount namespace has no user left, its root leads to none of the mounts below it. */
static void hold_mounts(struct process_view *view, pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/mnt", tid);

	view->mounts = open(path, O_RDONLY | O_CLOEXEC);
	if (is_same_file(view->mounts, "/proc/self/ns/mnt"))
		fd_close(&view->mounts);
}

struct process_view *process_view_create(pid_t pid, GError **error)
{
	struct process_status status;
	char path[64];

	if (!process_status_read(pid, &status, error))
		return NULL;

	struct process_view *view = g_new0(struct process_view, 1);
	pid_t tid = status.exited ? process_living_thread(pid) : pid;

	view->pid = status.pid;
	view->own_pid = status.own_pid;
	view->uid = status.uid;
	view->start_ticks = process_start_ticks(status.pid);
	view->start_wall = view->start_ticks ? wall_time_of_ticks(view->start_ticks) : 0;
	hold_mounts(view, tid);
	snprintf(path, sizeof(path), "/proc/%d/root", tid);
	view->root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	view->root_is_guess = view->root < 0;
	/* Our own root is the same as its root only if its pids are the same as ours, at best. */
	if (view->root < 0 && view->own_pid == view->pid)
		view->root = open_own_root();
	view->foreign = view->mounts >= 0 || !is_same_file(view->root, "/");
	return view;
}

void process_view_borrow_root(struct process_view *view, const struct process_view *kin)
{
	fd_close(&view->root);
	fd_close(&view->mounts);
	view->root = fcntl(kin->root, F_DUPFD_CLOEXEC, 0);
	view->mounts = fcntl(kin->mounts, F_DUPFD_CLOEXEC, 0);
	view->foreign = kin->foreign;
	view->root_is_guess = kin->root_is_guess;
	g_clear_pointer(&view->later, process_view_destroy);
	if (kin->later)
		view->later = process_view_guess(view->pid, kin->later);
}

struct process_view *process_view_guess(pid_t pid, const struct process_view *kin)
{
	struct process_view *view = g_new0(struct process_view, 1);

	view->pid = view->own_pid = pid;
	view->uid = kin ? kin->uid : geteuid();
	view->start_wall = kin ? kin->start_wall : 0;
	view->root = kin ? -1 : open_own_root();
	view->mounts = -1;
	view->root_is_guess = true;
	if (kin)
		process_view_borrow_root(view, kin);
	return view;
}

static bool has_moved(const struct process_view *view)
{
	char root[64], mounts[64];
	struct stat status;

	snprintf(root, sizeof(root), "/proc/%d/root", view->pid);
	snprintf(mounts, sizeof(mounts), "/proc/%d/ns/mnt", view->pid);
	if (!is_same_file(view->root, root))
		return stat(root, &status) == 0;
	if (view->mounts >= 0)
		return !is_same_file(view->mounts, mounts);

	scoped_fd ours = open("/proc/self/ns/mnt", O_PATH | O_CLOEXEC);

	return !is_same_file(ours, mounts);
}

void process_view_update(struct process_view *view)
{
	if (!view->start_ticks || !has_moved(view->later ?: view))
		return;

	scoped(process_view) now = process_view_create(view->pid, NULL);

	if (!now || now->root_is_guess || now->start_ticks != view->start_ticks)
		return;
	g_clear_pointer(&view->later, process_view_destroy);
	view->foreign |= now->foreign;
	view->later = g_steal_pointer(&now);
}

void process_view_destroy(struct process_view *view)
{
	g_clear_pointer(&view->later, process_view_destroy);
	fd_close(&view->root);
	fd_close(&view->mounts);
	g_free(view);
}

/* For kernels before 5.6, which cannot confine a lookup: no link and no ".." is followed. */
static int resolve_without_links(int root, const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	scoped_fd at = fcntl(root, F_DUPFD_CLOEXEC, 0);

	for (char **part = parts; *part && at >= 0; part++) {
		if (strcmp(*part, "..") == 0) {
			errno = EXDEV;
			return -1;
		}
		if (**part) {
			scoped_fd above = at;

			at = openat(above, *part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		}
	}
	return g_steal_fd(&at);
}

static int resolve_in(const struct process_view *view, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	if (view->root < 0) {
		errno = EACCES;
		return -1;
	}

	int fd = (int)syscall(SYS_openat2, view->root, path, &how, sizeof(how));

	/* EAGAIN means that a rename or mount raced with the lookup. */
	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return resolve_without_links(view->root, path);
	return fd;
}

/* Either view may be NULL. */
static int resolve_in_either(const struct process_view *first, const struct process_view *second,
			     const char *path)
{
	int fd = resolve_in(first ?: second, path);

	return fd < 0 && first && second ? resolve_in(second, path) : fd;
}

int process_view_resolve(const struct process_view *view, const char *path)
{
	return resolve_in_either(view->later, view, path);
}

/* A server may have given up root since we first looked. */
static bool is_its_user(const struct process_view *view, uid_t uid)
{
	struct process_status status;

	return uid == view->uid ||
	       (view->start_ticks && process_status_read(view->pid, &status, NULL) &&
		status.uid == uid && process_start_ticks(view->pid) == view->start_ticks);
}

/* These pass for root's regular files, but may be endless, or act on being opened or read. */
static bool is_kernel_interface(int handle)
{
	struct statfs system;

	return fstatfs(handle, &system) == 0 &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
		system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

static bool check_file(const struct process_view *view, const char *path, int handle,
		       bool any_owner, GError **error)
{
	struct stat status;

	if (handle < 0 || fstat(handle, &status) < 0)
		return fail_errno(error, "cannot open %s", path);
	if (!S_ISREG(status.st_mode) || is_kernel_interface(handle))
		return fail(error, ERROR_UNSUPPORTED, "%s is not a regular file", path);
	if (!any_owner && status.st_uid != 0 && !is_its_user(view, status.st_uid))
		return fail(error, ERROR_DENIED,
			    "%s belongs to user %u, not to root or the user of process %d", path,
			    status.st_uid, view->pid);
	return true;
}

static int open_checked(const struct process_view *view, const char *path, bool is_binary,
			GError **error)
{
	scoped_fd handle = is_binary ? resolve_in_either(view, view->later, path)
				     : process_view_resolve(view, path);
	char same_file[64];

	if (!check_file(view, path, handle, is_binary, error))
		return -1;
	snprintf(same_file, sizeof(same_file), "/proc/self/fd/%d", handle);

	int fd = open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		error_set_errno(error, "cannot open %s", path);
	return fd;
}

int process_view_open(const struct process_view *view, const char *path, GError **error)
{
	return open_checked(view, path, false, error);
}

int process_view_open_binary(const struct process_view *view, const char *path, GError **error)
{
	return open_checked(view, path, true, error);
}

static bool remove_in(const struct process_view *view, const char *path, int fd)
{
	g_autofree char *folder_path = g_path_get_dirname(path);
	g_autofree char *name = g_path_get_basename(path);
	scoped_fd folder = resolve_in(view, folder_path);
	struct stat named, opened;

	return folder >= 0 && fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstat(fd, &opened) == 0 && S_ISREG(named.st_mode) && named.st_uid == view->uid &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino &&
	       unlinkat(folder, name, 0) == 0;
}

bool process_view_remove(const struct process_view *view, const char *path, int fd)
{
	return remove_in(view, path, fd) || (view->later && remove_in(view->later, path, fd));
}
