#include "kernel/ftrace_journal.h"

#include "base/files.h"
#include "base/scoped.h"

#include <string.h>
#include <tracefs.h>

#define UNEXPANDED "(expanded: "

char *setting_read(struct tracefs_instance *instance, const char *file)
{
	scoped_fd fd = tracefs_instance_file_open(instance, file, O_RDONLY | O_CLOEXEC);
	char *text = fd < 0 ? NULL : read_all(fd, NULL);

	return text ? g_strstrip(text) : NULL;
}

bool setting_write(struct tracefs_instance *instance, const char *file, const char *const *words,
		   const char **refused)
{
	scoped_fd fd = tracefs_instance_file_open(instance, file, O_WRONLY | O_TRUNC | O_CLOEXEC);
	int failure = fd < 0 ? errno : 0;

	if (refused)
		*refused = NULL;
	/* The rest still goes in after a refusal: a saved list may name a module that has gone. */
	for (; fd >= 0 && *words; words++) {
		g_autofree char *line = g_strconcat(*words, "\n", NULL);

		if (write_all(fd, line, strlen(line)) || failure)
			continue;
		failure = errno;
		if (refused)
			*refused = *words;
	}
	errno = failure;
	return !failure;
}

/* Lists also show remarks, and the triggers of functions, which clearing a list leaves alone. */
static bool holds_a_value(const char *line)
{
	return *line && *line != '#' && strcmp(line, "no pid") != 0 &&
	       (!strchr(line, ':') || strstr(line, ":mod:"));
}

/* The words that bring back what a file showed, each with a space before it. */
static char *restoring_words(const char *text)
{
	const char *unexpanded = strstr(text, UNEXPANDED);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	GString *words = g_string_new(NULL);

	/* A buffer that was never used is tiny, and the kernel expands it only once. */
	if (unexpanded)
		g_string_printf(words, " %ld", strtol(unexpanded + strlen(UNEXPANDED), NULL, 10));
	for (char **line = lines; *line; line++) {
		if (holds_a_value(*line))
			g_string_append_printf(words, " %.*s", (int)strcspn(*line, " "), *line);
	}
	return g_string_free(words, FALSE);
}

bool journal_keep(int journal, struct tracefs_instance *top, const char *file, GError **error)
{
	g_autofree char *text = setting_read(top, file);

	if (!text)
		return fail_errno(error, "cannot read tracefs's %s", file);

	g_autofree char *words = restoring_words(text);
	g_autofree char *line = g_strconcat(file, words, "\n", NULL);

	return (lseek(journal, 0, SEEK_END) >= 0 && write_all(journal, line, strlen(line))) ||
	       fail_errno(error, "cannot note the tracer's settings");
}

static bool restore(struct tracefs_instance *top, const char *line, GError **error)
{
	g_auto(GStrv) words = g_strsplit(line, " ", -1);
	g_autofree char *size =
		strcmp(words[0], "buffer_size_kb") == 0 ? setting_read(top, words[0]) : NULL;
	const char *refused;

	if (size && strstr(size, UNEXPANDED))
		return true;
	if (setting_write(top, words[0], (const char *const *)words + 1, &refused))
		return true;
	/* A function or thread that has gone needs no place in a list. */
	return (refused && errno == EINVAL && g_str_has_prefix(words[0], "set_")) ||
	       fail_errno(error, "cannot put back tracefs's %s", words[0]);
}

bool journal_replay(int journal, struct tracefs_instance *top, GError **error)
{
	g_autofree char *text = lseek(journal, 0, SEEK_SET) < 0 ? NULL : read_all(journal, NULL);

	if (!text)
		return fail_errno(error, "cannot read back the tracer's settings");

	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	bool ok = true;

	/* What follows the last newline is empty, or a line that was cut before it counted. */
	for (int i = (int)g_strv_length(lines) - 2; i >= 0; i--)
		ok = (!*lines[i] || restore(top, lines[i], ok ? error : NULL)) && ok;
	return ok && (ftruncate(journal, 0) == 0 || fail_errno(error, "cannot empty the journal"));
}
