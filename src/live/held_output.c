#include "live/held_output.h"

#include "base/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
	STREAM_COUNT = 3,
	KEPT_SIZE = 1 << 20,
};

/* A file, unlike a pipe, never makes the workload wait for us. */
struct held_output {
	int file;
	int terminals[STREAM_COUNT]; /* or -1 */
	off_t dropped;
};

struct held_output *held_output_create(GError **error)
{
	scoped_fd nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	scoped_fd file = nothing < 0 ? -1 : memfd_create("output", MFD_CLOEXEC);

	if (file < 0 || fcntl(file, F_SETFL, O_APPEND) < 0) {
		error_set_errno(error, "cannot hold the command's output");
		return NULL;
	}

	struct held_output *held = g_new0(struct held_output, 1);

	for (int fd = 0; fd < STREAM_COUNT; fd++) {
		held->terminals[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT) : -1;
		if (held->terminals[fd] >= 0)
			dup2(fd == STDIN_FILENO ? nothing : file, fd);
	}
	held->file = g_steal_fd(&file);
	return held;
}

void held_output_destroy(struct held_output *held)
{
	held_output_forked(held);
	held_output_trim(held);

	g_autofree char *text = g_malloc(KEPT_SIZE);
	ssize_t size = read_at(held->file, text, KEPT_SIZE, (uint64_t)held->dropped);

	if (held->dropped)
		dprintf(STDOUT_FILENO, "[%lld earlier bytes are left out]\n",
			(long long)held->dropped);
	write_all(STDOUT_FILENO, text, (size_t)MAX(size, 0));
	fd_close(&held->file);
	g_free(held);
}

void held_output_forked(struct held_output *held)
{
	for (int fd = 0; fd < STREAM_COUNT; fd++) {
		if (held->terminals[fd] >= 0)
			dup2(held->terminals[fd], fd);
		fd_close(&held->terminals[fd]);
	}
}

void held_output_trim(struct held_output *held)
{
	struct stat status;

	if (fstat(held->file, &status) < 0)
		return;
	held->dropped = MAX(status.st_size - KEPT_SIZE, 0);
	if (held->dropped)
		fallocate(held->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, held->dropped);
}
