#include "cmd/command.h"

#include "cmd/help.h"

#include <errno.h>
#include <signal.h>

void command_complain(void *unused G_GNUC_UNUSED, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	scoped_out out;

	out_init(&out, STDERR_FILENO);
	for (char **line = lines; *line; line++) {
		out_string(&out, line == lines ? "jitlens: " : "  ");
		out_text(&out, *line);
		out_char(&out, '\n');
	}
	out_flush(&out, NULL);
}

bool command_refuse_words(const struct invocation *call, GError **error)
{
	return !call->words[0] ||
	       fail(error, ERROR_USAGE, "unexpected argument '%s'", call->words[0]);
}

static bool parse_and_run(const struct command *command, char **args, void *settings,
			  struct invocation *call, GError **error)
{
	bool wants_help = false;
	g_autofree char **words =
		options_parse(&command->syntax, args, settings, &wants_help, error);

	if (!words)
		return false;
	if (wants_help) {
		help_print_command(call->out, command);
		return true;
	}
	call->words = words;
	return command->run(settings, call, error);
}

int command_main(const struct command *command, char **argv, char **args)
{
	g_autofree void *settings = g_malloc0(command->settings_size);
	scoped(notices) notices = notices_create(command_complain, NULL);
	g_autoptr(GError) error = NULL;
	scoped_out out;
	struct invocation call = { .argv = argv, .out = &out, .notices = notices };

	out_init(&out, STDOUT_FILENO);
	if (command->defaults)
		memcpy(settings, command->defaults, command->settings_size);

	bool ok = parse_and_run(command, args, settings, &call, &error);

	/* A command that has something to undo ignores SIGPIPE, but ends as quietly as the rest. */
	if (ok && !out_flush(&out, NULL) && out.failure == EPIPE)
		call.status = 128 + SIGPIPE;
	else
		ok = out_flush(&out, ok ? &error : NULL) && ok;
	if (command->release)
		command->release(settings);
	if (ok)
		return call.status;
	command_complain(NULL, error->message);
	return error_is(error, ERROR_USAGE) ? 2 : 1;
}
