/*
 * Run by the build: writes manual pages and completions from the commands' own tables.
 *
 *   generate man DOCUMENTATION_FOLDER OUTPUT_FOLDER
 *   generate bash|zsh|fish TEMPLATE OUTPUT
 */
#include "manual/completion.h"
#include "manual/man.h"

#define PLACEHOLDER "# @TABLES@\n"

static bool save(const char *path, const GString *text, GError **error)
{
	return g_file_set_contents_full(path, text->str, (gssize)text->len,
					G_FILE_SET_CONTENTS_NONE, 0644, error);
}

static bool write_page(const char *folder, const struct command *command, const char *documents,
		       GError **error)
{
	g_autoptr(GString) text = man_page(command, documents);
	g_autofree char *path = command ? g_strdup_printf("%s/jitlens-%s.1", folder, command->name)
					: g_strdup_printf("%s/jitlens.1", folder);

	return save(path, text, error);
}

static bool write_pages(const char *documents, const char *folder, GError **error)
{
	if (g_mkdir_with_parents(folder, 0755) < 0)
		return fail_errno(error, "cannot make %s", folder);
	for (const struct command *const *command = commands; *command; command++) {
		if (!write_page(folder, *command, documents, error))
			return false;
	}
	return write_page(folder, NULL, documents, error);
}

static bool write_completion(const char *shell, const char *template, const char *path,
			     GError **error)
{
	g_autoptr(GString) tables = completion_tables(shell);
	g_autofree char *frame = NULL;

	if (!tables)
		return fail(error, ERROR_USAGE, "unknown shell %s", shell);
	if (!g_file_get_contents(template, &frame, NULL, error))
		return false;

	g_autoptr(GString) text = g_string_new(frame);

	if (!g_string_replace(text, PLACEHOLDER, tables->str, 1))
		return fail(error, ERROR_CORRUPT, "%s has no place for the tables", template);
	return save(path, text, error);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	if (argc != 4)
		error_set(&error, ERROR_USAGE, "usage: generate KIND INPUT OUTPUT");
	else if (strcmp(argv[1], "man") == 0)
		write_pages(argv[2], argv[3], &error);
	else
		write_completion(argv[1], argv[2], argv[3], &error);
	if (error)
		command_complain(NULL, error->message);
	return error != NULL;
}
