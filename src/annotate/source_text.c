#include "annotate/source_text.h"

#include "base/files.h"
#include "machine/source_files.h"
#include "symbols/debuginfod.h"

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

static int open_source(const struct dso *dso, const char *file)
{
	const char *path = g_str_has_prefix(file, "file:///") ? file + strlen("file://") : file;
	int fd = source_file_open(dso->set, path);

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
