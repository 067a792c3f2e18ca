#include "top/held_output.h"

#include "base/files.h"
#include "base/thread.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

enum {
	STREAM_COUNT = 3,
	PIECE_SIZE = 64 << 10,
	PIPE_SIZE = 1 << 20,
};

/*
 * The workload writes to a pipe. A file would be emptied when it opens /dev/stdout anew, and a full
 * disk would make its writes fail.
 */
struct held_output {
	int pipe;
	int terminals[STREAM_COUNT]; /* or -1 */
	int stop;
	GThread *thread;
	int file; /* has no name; or -1 */
	uint64_t file_size;
	GString *rest; /* what came after the file took no more */
};

struct held_output *held_output_create(GError **error)
{
	scoped_fd nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	scoped_fd stop = eventfd(0, EFD_CLOEXEC);
	int ends[2];

	if (nothing < 0 || stop < 0 || pipe2(ends, O_CLOEXEC) < 0) {
		error_set_errno(error, "cannot hold the command's output");
		return NULL;
	}

	scoped_fd theirs = ends[1];
	struct held_output *held = g_new0(struct held_output, 1);

	fcntl(theirs, F_SETPIPE_SZ, PIPE_SIZE);
	for (int fd = 0; fd < STREAM_COUNT; fd++) {
		held->terminals[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT) : -1;
		if (held->terminals[fd] >= 0)
			dup2(fd == STDIN_FILENO ? nothing : theirs, fd);
	}
	held->pipe = ends[0];
	held->stop = g_steal_fd(&stop);
	held->rest = g_string_new(NULL);
	return held;
}

static void keep(struct held_output *held, const char *text, size_t size)
{
	if (!held->rest->len && write_all(held->file, text, size))
		held->file_size += size;
	else
		g_string_append_len(held->rest, text, (gssize)size);
}

static void *take_in(void *context)
{
	struct held_output *held = context;
	struct pollfd waits[] = { { held->pipe, POLLIN }, { held->stop, POLLIN } };
	g_autofree char *piece = g_malloc(PIPE_SIZE);

	/* One read empties the pipe, so the read that comes with the stop gets all that is left. */
	while (!waits[1].revents) {
		if (poll(waits, G_N_ELEMENTS(waits), -1) < 0)
			continue;

		ssize_t size = waits[0].revents ? read(held->pipe, piece, PIPE_SIZE) : 0;

		if (size <= 0)
			break;
		keep(held, piece, (size_t)size);
	}
	return NULL;
}

static void print_held(const struct held_output *held)
{
	g_autofree char *piece = g_malloc(PIECE_SIZE);

	for (uint64_t at = 0; at < held->file_size; at += PIECE_SIZE) {
		ssize_t size =
			read_at(held->file, piece, MIN(held->file_size - at, PIECE_SIZE), at);

		if (size <= 0 || !write_all(STDOUT_FILENO, piece, (size_t)size))
			break;
	}
	write_all(STDOUT_FILENO, held->rest->str, held->rest->len);
}

/* A child of the workload that outlives us would otherwise die of SIGPIPE at its next write. */
static void relay_the_rest(int pipe)
{
	struct pollfd writers = { pipe, POLLIN };

	if (poll(&writers, 1, 0) >= 0 && writers.revents != POLLHUP)
		g_spawn_async_with_fds(NULL, (char *[]){ "cat", NULL }, NULL, G_SPAWN_SEARCH_PATH,
				       NULL, NULL, NULL, pipe, -1, -1, NULL);
}

void held_output_destroy(struct held_output *held)
{
	if (!held->thread)
		held_output_forked(held);
	eventfd_write(held->stop, 1);
	g_thread_join(held->thread);
	print_held(held);
	relay_the_rest(held->pipe);
	fd_close(&held->pipe);
	fd_close(&held->stop);
	fd_close(&held->file);
	g_string_free(held->rest, TRUE);
	g_free(held);
}

void held_output_forked(struct held_output *held)
{
	g_autofree char *path = NULL;

	for (int fd = 0; fd < STREAM_COUNT; fd++) {
		if (held->terminals[fd] >= 0)
			dup2(held->terminals[fd], fd);
		fd_close(&held->terminals[fd]);
	}
	held->file = g_file_open_tmp("jitlens-XXXXXX", &path, NULL);
	if (path)
		unlink(path);
	held->thread = thread_start(take_in, held);
}
