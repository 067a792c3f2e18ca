#include "kernel/tracefs.h"

#include "base/files.h"
#include "base/scoped.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* Its inode number, which is fixed in the kernel. */
#define FIRST_PID_NAMESPACE 0xeffffffc

char *tracefs_mount_point(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	char line[4096];
	char *found = NULL;

	while (mounts && !found && getmntent_r(mounts, &entry, line, sizeof(line))) {
		g_autofree char *events = g_build_filename(entry.mnt_dir, "events", NULL);

		/* The table also lists mounts that others have since covered. */
		if (strcmp(entry.mnt_type, "tracefs") == 0 &&
		    (access(events, F_OK) == 0 || errno != ENOENT))
			found = g_strdup(entry.mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

static int open_mounted(const char *path, GError **error)
{
	scoped_fd top = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (top >= 0 && faccessat(top, "events", R_OK | X_OK, AT_EACCESS) == 0)
		return g_steal_fd(&top);
	if (errno == EACCES)
		error_set(error, ERROR_DENIED,
			  "no permission to read %s; run as root, or join a group that may read it",
			  path);
	else
		error_set_errno(error, "cannot open %s", path);
	return -1;
}

static int mount_privately(GError **error)
{
	scoped_fd context = fsopen("tracefs", FSOPEN_CLOEXEC);
	int top = -1;

	if (context >= 0 && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		top = fsmount(context, FSMOUNT_CLOEXEC, 0);
	if (top >= 0)
		return top;
	if (errno == ENODEV)
		error_set(error, ERROR_UNSUPPORTED, "this kernel was built without tracefs");
	else
		error_set_errno(error, "tracefs is not mounted (as root: mount -t tracefs tracefs "
				       "/sys/kernel/tracing), and mounting it failed");
	return -1;
}

int tracefs_open(GError **error)
{
	g_autofree char *path = tracefs_mount_point();

	return path ? open_mounted(path, error) : mount_privately(error);
}

bool in_first_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == FIRST_PID_NAMESPACE;
}

char *tracefs_read(int folder, size_t *size, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *path = g_strdup_vprintf(format, args);
	va_end(args);

	scoped_fd fd = openat(folder, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_all(fd, size);
}

static int is_subfolder(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && entry->d_name[0] != '.';
}

char **tracefs_subfolders(int tracefs, const char *path, const char *pattern)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	struct dirent **entries = NULL;
	int count = scandirat(tracefs, path, &entries, is_subfolder, alphasort);

	for (int i = 0; i < count; i++) {
		if (fnmatch(pattern, entries[i]->d_name, 0) == 0)
			g_strv_builder_add(names, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return g_strv_builder_end(names);
}

char **tracefs_tracepoints(int tracefs, const char *pattern)
{
	g_auto(GStrv) halves = g_strsplit(pattern, ":", 2);
	g_auto(GStrv) systems = tracefs_subfolders(tracefs, "events", halves[0]);
	g_autoptr(GStrvBuilder) found = g_strv_builder_new();

	for (char **system = systems; *system; system++) {
		g_autofree char *folder = g_build_filename("events", *system, NULL);
		g_auto(GStrv) events = tracefs_subfolders(tracefs, folder, halves[1]);

		for (char **event = events; *event; event++) {
			g_autofree char *name = g_strconcat(*system, ":", *event, NULL);
			g_autofree char *id = g_build_filename(folder, *event, "id", NULL);

			/* The tracer's own record types have no id, and cannot be sampled. */
			if (strcmp(*system, "ftrace") != 0 || faccessat(tracefs, id, F_OK, 0) == 0)
				g_strv_builder_add(found, name);
		}
	}
	return g_strv_builder_end(found);
}

char *tracefs_tracepoint_file(int tracefs, const char *tracepoint, const char *file)
{
	g_autofree char *folder = g_strdelimit(g_strdup(tracepoint), ":", '/');

	return tracefs_read(tracefs, NULL, "events/%s/%s", folder, file);
}
