#include "cmd/help.h"

enum {
	HELP_COLUMN = 30,
	LINE_WIDTH = 80,
};

void help_print_wrapped(struct out *out, const char *text, size_t indent)
{
	size_t column = indent;

	while (*text) {
		size_t length = strcspn(text, " \n");

		if (column > indent && column + 1 + length > LINE_WIDTH) {
			out_char(out, '\n');
			out_repeat(out, ' ', indent);
			column = indent;
		} else if (column > indent) {
			out_char(out, ' ');
			column++;
		}
		out_bytes(out, text, length);
		column += length;
		text += length;
		if (*text == '\n') {
			out_char(out, '\n');
			column = indent;
		}
		text += *text != '\0';
	}
	out_char(out, '\n');
}

char *help_option_synopsis(const struct option_spec *spec)
{
	GString *text = g_string_new(NULL);

	if (spec->letter)
		g_string_append_printf(text, "-%c%s", spec->letter, spec->name ? ", " : "");
	if (spec->name)
		g_string_append_printf(text, "--%s", spec->name);
	if (spec->value_name && spec->value == VALUE_IF_JOINED)
		g_string_append_printf(text, "[%s%s]", spec->name ? "=" : "", spec->value_name);
	else if (spec->value_name)
		g_string_append_printf(text, spec->value == VALUE_IF_NEXT ? " [%s]" : " %s",
				       spec->value_name);
	return g_string_free(text, FALSE);
}

static void print_option(struct out *out, const struct option_spec *spec)
{
	g_autofree char *synopsis = help_option_synopsis(spec);
	size_t indent = spec->letter ? 2 : 6;
	size_t column = indent + strlen(synopsis);

	out_repeat(out, ' ', indent);
	out_string(out, synopsis);
	if (column + 2 > HELP_COLUMN) {
		out_char(out, '\n');
		column = 0;
	}
	out_repeat(out, ' ', HELP_COLUMN - column);
	help_print_wrapped(out, spec->help, HELP_COLUMN);
}

GPtrArray *help_options(const struct command *command)
{
	static const struct option_spec help = { OPTION_FLAG, 'h', "help", NULL, "show this help" };
	GPtrArray *specs = g_ptr_array_new();

	for (const struct option_group *group = command->syntax.groups; group->specs; group++) {
		for (const struct option_spec *spec = group->specs; spec->kind; spec++) {
			if (spec->help)
				g_ptr_array_add(specs, (void *)spec);
		}
	}
	g_ptr_array_add(specs, (void *)&help);
	return specs;
}

void help_print_command(struct out *out, const struct command *command)
{
	g_autoptr(GPtrArray) specs = help_options(command);

	out_printf(out, "Usage: jitlens %s %s\n\n", command->name, command->usage);
	help_print_wrapped(out, command->description, 0);
	out_string(out, "\nOptions:\n");
	for (guint i = 0; i < specs->len; i++)
		print_option(out, specs->pdata[i]);
	out_string(out, "\nExamples:\n");
	for (const struct example *example = command->examples; example->command; example++)
		out_printf(out, "  %s\n      %s\n", example->command, example->purpose);
}

void help_print_overview(struct out *out)
{
	out_string(out,
		   "Usage: jitlens " PROGRAM_USAGE "\n\nA " PROGRAM_SUMMARY ".\n\nCommands:\n");
	for (const struct command *const *command = commands; *command; command++)
		out_printf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
	out_string(out, "\n`jitlens COMMAND --help` lists a command's options, with examples.\n");
}
