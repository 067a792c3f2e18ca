#include "annotate/source_text.h"

#include "base/clock.h"
#include "base/files.h"
#include "process/handle.h"
#include "symbols/debuginfod.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
	LARGEST_SOURCE = 64 << 20,
	/* A minified script is one line. */
	LONGEST_LINE = 200,
};

struct source_file {
	char *text;
	GPtrArray *lines; /* into `text` */
};

static void free_source(void *item)
{
	struct source_file *source = item;

	g_ptr_array_unref(source->lines);
	g_free(source->text);
	g_free(source);
}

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

/* NULL where the text may stand beside the instructions. */
static const char *objection_to(int fd, const struct dso_set *set)
{
	struct stat status;

	if (is_secret("/", fd))
		return "is not readable by everyone";
	if (set->recorded && fstat(fd, &status) == 0 &&
	    time_of_timespec(status.st_mtim) > set->recorded)
		return "is newer than the recording";
	return NULL;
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

static int open_source(const struct dso *dso, const char *file)
{
	const struct symbol_options *options = &dso->set->options;
	const char *path = g_str_has_prefix(file, "file:///") ? file + strlen("file://") : file;
	scoped_fd prefix = open_folder(options->source_prefix);
	int fd = open_under(prefix, path, options->prefix_strip);

	if (fd < 0)
		fd = open_in_symfs(dso->set, path);
	if (fd < 0)
		fd = open_in_place(dso->set, path);
	return fd < 0 && dso->build_id.size ? debuginfod_fetch_source(&dso->build_id, path) : fd;
}

/* No more is read than the file's size, which is 0 for those in /proc. */
static struct source_file *read_source(const struct dso *dso, const char *file)
{
	struct source_file *source = g_new0(struct source_file, 1);
	scoped_fd fd = open_source(dso, file);
	struct stat status;

	source->lines = g_ptr_array_new();
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > LARGEST_SOURCE)
		return source;
	source->text = g_malloc0((size_t)status.st_size + 1);
	read_at(fd, source->text, (size_t)status.st_size, 0);
	for (char *rest = source->text, *line; (line = strsep(&rest, "\n"));)
		g_ptr_array_add(source->lines, line);
	return source;
}

static const char *keep_line(struct listing *listing, char *line)
{
	size_t length = strlen(g_strchomp(line));

	if (length > LONGEST_LINE)
		length = (size_t)(g_utf8_find_prev_char(line, line + LONGEST_LINE + 1) ?: line) -
			 (size_t)line;
	return arena_copy(&listing->arena, line, length);
}

void listing_add_source_text(struct listing *listing, const struct dso *dso)
{
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_source);

	for (struct listing_row *row = listing->rows; row < listing->rows + listing->count; row++) {
		if (row->source || !row->file || !row->line)
			continue;

		struct source_file *source = g_hash_table_lookup(files, row->file);

		if (!source) {
			source = read_source(dso, row->file);
			g_hash_table_insert(files, (char *)row->file, source);
		}
		if (row->line <= source->lines->len)
			row->source = keep_line(listing, source->lines->pdata[row->line - 1]);
	}
}
