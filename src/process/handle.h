/*
 * A process as it sees itself: its pid, its user and its files. The handle holds the
 * process's root and its mounts open, so it outlives the process and its container.
 *
 * We often run as root on files that the process controls. Paths are therefore resolved inside its
 * root only, and only regular files of its user or of root are taken.
 */
#pragma once

#include "base/error.h"
#include "base/scoped.h"

#include <stdint.h>
#include <sys/types.h>

struct process_handle {
	pid_t pid;
	pid_t own_pid; /* as the process sees itself */
	uid_t uid;
	uint64_t start_ticks; /* field 22 of /proc/PID/stat; 0 where unknown */
	uint64_t start_wall;  /* the wall clock at its start, at the earliest; 0 where unknown */
	int root;
	int mounts;   /* its mount namespace, where that is not ours; or -1 */
	bool foreign; /* its paths may mean other files than ours do */
	bool root_is_guess;
	/* The same for its present root and mounts, where it has changed them since; or NULL. */
	struct process_handle *later;
};

/* Fails with ERROR_MISSING where there is no such process. */
struct process_handle *process_handle_create(pid_t pid, GError **error);

/* For a process that went before we could look: it is taken to be like `kin`, or like us. */
struct process_handle *process_handle_guess(pid_t pid, const struct process_handle *kin);

/* For a process whose own root could not be opened. */
void process_handle_borrow_root(struct process_handle *handle, const struct process_handle *kin);

/*
 * Notices a chroot, a pivot_root or a new mount namespace. From then on, what the process writes is
 * looked for in its new root and then in its first, and its binaries the other way round.
 */
void process_handle_update(struct process_handle *handle);

void process_handle_destroy(struct process_handle *handle);
DEFINE_SCOPED(process_handle, process_handle_destroy)

/* Whether the process runs as a user, or did when we first looked. */
bool process_handle_has_user(const struct process_handle *handle, uid_t uid);

/* An O_PATH descriptor for an absolute path in the process's root, or -1 with errno. */
int process_handle_resolve(const struct process_handle *handle, const char *path);

/* Opens a file that the process wrote, to read. -1 on failure. */
int process_handle_open(const struct process_handle *handle, const char *path, GError **error);

/* The same for a program or library, which may belong to anyone. */
int process_handle_open_binary(const struct process_handle *handle, const char *path,
			       GError **error);

/* Removes a regular file of the process's user, but only if it is the file that `fd` has open. */
bool process_handle_remove(const struct process_handle *handle, const char *path, int fd);
