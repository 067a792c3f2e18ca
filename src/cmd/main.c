#include "base/text.h"
#include "cmd/help.h"

#include <fcntl.h>

static const struct command *find_command(const char *name)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (const struct command *const *command = commands; *command; command++) {
		if (strcmp((*command)->name, name) == 0)
			return *command;
		g_ptr_array_add(names, (void *)(*command)->name);
	}

	g_ptr_array_add(names, "--help");
	g_ptr_array_add(names, "--version");

	g_autofree char *hint =
		text_suggest(name, (const char *const *)names->pdata, names->len, "");
	g_autofree char *message = g_strdup_printf("unknown command '%s'%s", name,
						   *hint ? hint : "; see jitlens --help");

	command_complain(NULL, message);
	return NULL;
}

static int print_overview(int fd, int status)
{
	scoped_out out;

	out_init(&out, fd);
	help_print_overview(&out);
	return out_flush(&out, NULL) ? status : 1;
}

static int print_version(void)
{
	scoped_out out;

	out_init(&out, STDOUT_FILENO);
	out_string(&out, "jitlens " JITLENS_VERSION "\n");
	return out_flush(&out, NULL) ? 0 : 1;
}

/* Otherwise a recording could get the number of standard error, and warnings would land in it. */
static void occupy_closed_streams(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	fd_close(&fd);
}

int main(int argc, char **argv)
{
	static const char *const help_words[] = { "help", "--help", "-h", NULL };
	static const char *const version_words[] = { "version", "--version", "-v", NULL };

	occupy_closed_streams();
	if (argc > 0 && g_str_has_suffix(argv[0], "jitlens-objdump"))
		return command_main(find_command("objdump"), argv, argv + 1);
	if (argc < 2)
		return print_overview(STDERR_FILENO, 2);
	if (g_strv_contains(version_words, argv[1]))
		return print_version();

	bool help = g_strv_contains(help_words, argv[1]);

	if (help && argc == 2)
		return print_overview(STDOUT_FILENO, 0);

	const struct command *command = find_command(argv[help ? 2 : 1]);

	if (!command)
		return 2;
	return command_main(command, argv, help ? (char *[]){ "--help", NULL } : argv + 2);
}
