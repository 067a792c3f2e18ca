#include "jit/perfmap_follower.h"

#include "base/clock.h"
#include "base/files.h"
#include "jit/perfmap.h"

#include <string.h>
#include <sys/stat.h>

/* File times come from a clock that moves once a scheduler tick, so they can be this early. */
#define FILE_TIME_ERROR (11 * MILLISECOND)
/* A write changes the file's time first, and its size at most this much later. */
#define LONGEST_WRITE SECOND

enum {
	READ_SIZE = 64 << 10,
	MOST_PER_POLL = 2 << 20,
	TAIL_SIZE = 64,
	STDIO_BLOCK = 4096,
};

struct perfmap_follower {
	const struct jit_target *target;
	char *path;
	int fd;
	struct perfmap_parser parser;
	uint64_t offset;
	uint64_t known_size; /* the lines up to here have the parser's dates */
	uint64_t modified;   /* wall clock */
	uint64_t last_look;
	uint64_t last_write;
	/* The bytes before `offset`. If they change, the file has been written anew. */
	char tail[TAIL_SIZE];
	size_t tail_size;
};

struct perfmap_follower *perfmap_follower_create(const struct jit_target *target, const char *path)
{
	struct perfmap_follower *follower = g_new0(struct perfmap_follower, 1);

	follower->target = target;
	follower->path = g_strdup(path);
	follower->fd = -1;
	follower->last_look = target->since;
	return follower;
}

static void forget_partial_line(struct perfmap_follower *follower)
{
	if (follower->parser.partial)
		g_string_free(g_steal_pointer(&follower->parser.partial), TRUE);
}

void perfmap_follower_destroy(struct perfmap_follower *follower)
{
	forget_partial_line(follower);
	fd_close(&follower->fd);
	g_free(follower->path);
	g_free(follower);
}

static size_t read_tail(const struct perfmap_follower *follower, char *tail)
{
	size_t size = MIN(follower->offset, TAIL_SIZE);

	return (size_t)MAX(read_at(follower->fd, tail, size, follower->offset - size), 0);
}

static void move_to(struct perfmap_follower *follower, uint64_t offset)
{
	follower->offset = follower->known_size = offset;
	follower->tail_size = read_tail(follower, follower->tail);
	forget_partial_line(follower);
}

static uint64_t wall_offset(void)
{
	return clock_read(CLOCK_REALTIME) - clock_now();
}

/* Process ids come round again, and /tmp keeps the maps of their earlier owners. */
static bool predates_process(const struct perfmap_follower *follower, uint64_t modified)
{
	const struct jit_target *target = follower->target;
	uint64_t start = target->since ? target->since + wall_offset() : target->view->start_wall;

	return modified + FILE_TIME_ERROR < start;
}

static bool open_map(struct perfmap_follower *follower, struct stat *status)
{
	g_autoptr(GError) error = NULL;
	scoped_fd probe = process_view_resolve(follower->target->view, follower->path);

	if (probe < 0 && errno == ENOENT)
		return false;
	follower->fd = process_view_open(follower->target->view, follower->path, &error);
	if (follower->fd < 0 || fstat(follower->fd, status) < 0) {
		if (error && !error_is(error, ERROR_MISSING))
			notice(follower->target->notices, "%s, so its names are not used",
			       error->message);
		fd_close(&follower->fd);
		return false;
	}
	follower->modified = 0;
	move_to(follower, predates_process(follower, time_of_timespec(status->st_mtim))
				  ? (uint64_t)status->st_size
				  : 0);
	return true;
}

static bool tail_has_changed(const struct perfmap_follower *follower)
{
	char tail[TAIL_SIZE];

	return read_tail(follower, tail) != follower->tail_size ||
	       memcmp(tail, follower->tail, follower->tail_size) != 0;
}

static bool was_rewritten(const struct perfmap_follower *follower, uint64_t size)
{
	/* Written to, yet no longer than before: there is no telling what changed. */
	if (size <= follower->offset)
		return follower->modified != 0;
	return tail_has_changed(follower);
}

/* After a change of root, the path may lead to a new map while the earlier one still exists. */
static bool is_superseded(const struct perfmap_follower *follower, const struct stat *opened)
{
	const struct process_view *view = follower->target->view;
	scoped_fd place = view->later ? process_view_resolve(view, follower->path) : -1;
	struct stat named;

	return !opened->st_nlink ||
	       (place >= 0 && fstat(place, &named) == 0 &&
		(named.st_dev != opened->st_dev || named.st_ino != opened->st_ino));
}

/* Notes how far the file reaches now, and the dates of what has been added since the last look. */
static void look(struct perfmap_follower *follower, bool can_wait)
{
	uint64_t previous = follower->last_look;
	struct stat status;

	follower->last_look = clock_now();
	if (follower->fd >= 0 && fstat(follower->fd, &status) < 0)
		return;
	if (follower->fd >= 0 && (uint64_t)status.st_size == follower->offset &&
	    is_superseded(follower, &status))
		fd_close(&follower->fd);
	if (follower->fd < 0 && !open_map(follower, &status))
		return;

	uint64_t size = (uint64_t)status.st_size, modified = time_of_timespec(status.st_mtim);
	uint64_t now = clock_now();

	if (size == follower->offset && modified == follower->modified)
		return;
	if (size == follower->offset && follower->modified && can_wait &&
	    now - previous < LONGEST_WRITE && !tail_has_changed(follower)) {
		follower->last_look = previous;
		return;
	}
	if (was_rewritten(follower, size))
		move_to(follower, 0);
	follower->known_size = size;
	follower->modified = modified;
	follower->last_write = previous ? CLAMP(modified - wall_offset(), previous, now) : 0;
	follower->parser.absent = previous;
	follower->parser.seen = previous ? MIN(now, follower->last_write + FILE_TIME_ERROR) : now;
}

static bool is_line_end(char character)
{
	return character == '\n' || character == '\r';
}

/* The file's own time says more about its last line than our looks do. */
static void feed(struct perfmap_follower *follower, char *text, size_t size)
{
	struct perfmap_parser *parser = &follower->parser;
	size_t earlier = size;

	while (earlier && is_line_end(text[earlier - 1]))
		earlier--;

	bool ends_file = follower->offset == follower->known_size && earlier < size;

	while (earlier && !is_line_end(text[earlier - 1]))
		earlier--;
	perfmap_parser_feed(parser, text, earlier);
	if (ends_file)
		parser->absent = follower->last_write;
	perfmap_parser_feed(parser, text + earlier, size - earlier);
}

static void read_lines(struct perfmap_follower *follower, uint64_t limit)
{
	uint64_t end = follower->offset + MIN(follower->known_size - follower->offset, limit);

	if (follower->offset == end)
		return;

	g_autofree char *buffer = g_malloc(READ_SIZE);

	while (follower->offset < end) {
		ssize_t count = read_at(follower->fd, buffer,
					MIN(end - follower->offset, READ_SIZE), follower->offset);

		if (count <= 0) {
			follower->known_size = follower->offset;
			return;
		}
		follower->offset += (uint64_t)count;
		follower->tail_size = read_tail(follower, follower->tail);
		feed(follower, buffer, (size_t)count);
	}
}

void perfmap_follower_poll(struct perfmap_follower *follower, const struct jit_poll *poll)
{
	follower->parser.sink = poll->sink;
	if (poll->complete)
		read_lines(follower, UINT64_MAX);
	if (follower->offset == follower->known_size)
		look(follower, !poll->last);
	read_lines(follower, poll->complete ? UINT64_MAX : MOST_PER_POLL);
	if (!poll->last)
		return;
	/* A writer that buffers, as Mono does, has stopped in the middle of a name. */
	if (follower->offset % STDIO_BLOCK == 0)
		forget_partial_line(follower);
	perfmap_parser_finish(&follower->parser, follower->path, follower->target->notices);
}

static void *attach(const struct jit_target *target, const struct process_mapping *mapping)
{
	if (!path_is_anonymous(mapping->path))
		return NULL;

	g_autofree char *path = perfmap_path(target->view->own_pid);

	return perfmap_follower_create(target, path);
}

static void poll_map(void *follower, const struct jit_poll *poll)
{
	perfmap_follower_poll(follower, poll);
}

static void detach(void *follower)
{
	perfmap_follower_destroy(follower);
}

const struct jit_origin perfmap_origin = { .attach = attach, .poll = poll_map, .detach = detach };
