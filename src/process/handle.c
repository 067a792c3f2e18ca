#include "process/handle.h"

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
static void hold_mounts(struct process_handle *handle, pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/mnt", tid);

	handle->mounts = open(path, O_RDONLY | O_CLOEXEC);
	if (is_same_file(handle->mounts, "/proc/self/ns/mnt"))
		fd_close(&handle->mounts);
}

struct process_handle *process_handle_create(pid_t pid, GError **error)
{
	struct process_status status;
	char path[64];

	if (!process_status_read(pid, &status, error))
		return NULL;

	struct process_handle *handle = g_new0(struct process_handle, 1);
	pid_t tid = status.exited ? process_living_thread(pid) : pid;

	handle->pid = status.pid;
	handle->own_pid = status.own_pid;
	handle->uid = status.uid;
	handle->start_ticks = process_start_ticks(status.pid);
	handle->start_wall = handle->start_ticks ? wall_time_of_ticks(handle->start_ticks) : 0;
	hold_mounts(handle, tid);
	snprintf(path, sizeof(path), "/proc/%d/root", tid);
	handle->root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	handle->root_is_guess = handle->root < 0;
	/* Our own root is the same as its root only if its pids are the same as ours, at best. */
	if (handle->root < 0 && handle->own_pid == handle->pid)
		handle->root = open_own_root();
	handle->foreign = handle->mounts >= 0 || !is_same_file(handle->root, "/");
	return handle;
}

void process_handle_borrow_root(struct process_handle *handle, const struct process_handle *kin)
{
	fd_close(&handle->root);
	fd_close(&handle->mounts);
	handle->root = fcntl(kin->root, F_DUPFD_CLOEXEC, 0);
	handle->mounts = fcntl(kin->mounts, F_DUPFD_CLOEXEC, 0);
	handle->foreign = kin->foreign;
	handle->root_is_guess = kin->root_is_guess;
	g_clear_pointer(&handle->later, process_handle_destroy);
	if (kin->later)
		handle->later = process_handle_guess(handle->pid, kin->later);
}

struct process_handle *process_handle_guess(pid_t pid, const struct process_handle *kin)
{
	struct process_handle *handle = g_new0(struct process_handle, 1);

	handle->pid = handle->own_pid = pid;
	handle->uid = kin ? kin->uid : geteuid();
	handle->start_wall = kin ? kin->start_wall : 0;
	handle->root = kin ? -1 : open_own_root();
	handle->mounts = -1;
	handle->root_is_guess = true;
	if (kin)
		process_handle_borrow_root(handle, kin);
	return handle;
}

/*
 * A new mount namespace has mounts of its own, so one look at the root usually tells. Kernels
 * before 5.8 do not give its mount.
 */
static bool has_moved(const struct process_handle *handle)
{
	char root[64], mounts[64];
	struct statx held, now;

	snprintf(root, sizeof(root), "/proc/%d/root", handle->pid);
	if (statx(AT_FDCWD, root, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &now) != 0)
		return false;
	if (statx(handle->root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
		  &held) != 0 ||
	    held.stx_ino != now.stx_ino || held.stx_dev_major != now.stx_dev_major ||
	    held.stx_dev_minor != now.stx_dev_minor)
		return true;
	if (now.stx_mask & STATX_MNT_ID)
		return held.stx_mnt_id != now.stx_mnt_id;
	snprintf(mounts, sizeof(mounts), "/proc/%d/ns/mnt", handle->pid);
	if (handle->mounts >= 0)
		return !is_same_file(handle->mounts, mounts);

	scoped_fd ours = open("/proc/self/ns/mnt", O_PATH | O_CLOEXEC);

	return !is_same_file(ours, mounts);
}

void process_handle_update(struct process_handle *handle)
{
	if (!handle->start_ticks || !has_moved(handle->later ?: handle))
		return;

	scoped(process_handle) now = process_handle_create(handle->pid, NULL);

	if (!now || now->root_is_guess || now->start_ticks != handle->start_ticks)
		return;
	g_clear_pointer(&handle->later, process_handle_destroy);
	handle->foreign |= now->foreign;
	handle->later = g_steal_pointer(&now);
}

void process_handle_destroy(struct process_handle *handle)
{
	g_clear_pointer(&handle->later, process_handle_destroy);
	fd_close(&handle->root);
	fd_close(&handle->mounts);
	g_free(handle);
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

static int resolve_in(const struct process_handle *handle, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	if (handle->root < 0) {
		errno = EACCES;
		return -1;
	}

	int fd = (int)syscall(SYS_openat2, handle->root, path, &how, sizeof(how));

	/* EAGAIN means that a rename or mount raced with the lookup. */
	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return resolve_without_links(handle->root, path);
	return fd;
}

/* Either handle may be NULL. */
static int resolve_in_either(const struct process_handle *first,
			     const struct process_handle *second, const char *path)
{
	int fd = resolve_in(first ?: second, path);

	return fd < 0 && first && second ? resolve_in(second, path) : fd;
}

int process_handle_resolve(const struct process_handle *handle, const char *path)
{
	return resolve_in_either(handle->later, handle, path);
}

/* A server may have given up root since we first looked. */
bool process_handle_has_user(const struct process_handle *handle, uid_t uid)
{
	struct process_status status;

	return uid == handle->uid ||
	       (handle->start_ticks && process_status_read(handle->pid, &status, NULL) &&
		status.uid == uid && process_start_ticks(handle->pid) == handle->start_ticks);
}

/* These pass for root's regular files, but may be endless, or act on being opened or read. */
static bool is_kernel_interface(int place)
{
	struct statfs system;

	return fstatfs(place, &system) == 0 &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
		system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

static bool check_file(const struct process_handle *handle, const char *path, int place,
		       bool any_owner, GError **error)
{
	struct stat status;

	if (place < 0 || fstat(place, &status) < 0)
		return fail_errno(error, "cannot open %s", path);
	if (!S_ISREG(status.st_mode) || is_kernel_interface(place))
		return fail(error, ERROR_UNSUPPORTED, "%s is not a regular file", path);
	if (!any_owner && status.st_uid != 0 && !process_handle_has_user(handle, status.st_uid))
		return fail(error, ERROR_DENIED,
			    "%s belongs to user %u, not to root or the user of process %d", path,
			    status.st_uid, handle->pid);
	return true;
}

static int open_checked(const struct process_handle *handle, const char *path, bool is_binary,
			GError **error)
{
	scoped_fd place = is_binary ? resolve_in_either(handle, handle->later, path)
				    : process_handle_resolve(handle, path);
	char same_file[64];

	if (!check_file(handle, path, place, is_binary, error))
		return -1;
	snprintf(same_file, sizeof(same_file), "/proc/self/fd/%d", place);

	int fd = open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		error_set_errno(error, "cannot open %s", path);
	return fd;
}

int process_handle_open(const struct process_handle *handle, const char *path, GError **error)
{
	return open_checked(handle, path, false, error);
}

int process_handle_open_binary(const struct process_handle *handle, const char *path,
			       GError **error)
{
	return open_checked(handle, path, true, error);
}

static bool remove_in(const struct process_handle *handle, const char *path, int fd)
{
	g_autofree char *folder_path = g_path_get_dirname(path);
	g_autofree char *name = g_path_get_basename(path);
	scoped_fd folder = resolve_in(handle, folder_path);
	struct stat named, opened;

	return folder >= 0 && fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstat(fd, &opened) == 0 && S_ISREG(named.st_mode) && named.st_uid == handle->uid &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino &&
	       unlinkat(folder, name, 0) == 0;
}

bool process_handle_remove(const struct process_handle *handle, const char *path, int fd)
{
	return remove_in(handle, path, fd) || (handle->later && remove_in(handle->later, path, fd));
}
