#include "manual/completion.h"

#include "cmd/help.h"

enum value_kind {
	ANY_TEXT,
	FILES,
	FOLDERS,
	PROCESSES,
	EVENTS,
	CHOICES,
};

static enum value_kind kind_of(const struct option_spec *spec)
{
	if (spec->choices)
		return CHOICES;
	if (spec->kind == OPTION_PATH)
		return strcmp(spec->value_name, "FOLDER") == 0 ? FOLDERS : FILES;
	if (g_str_has_prefix(spec->value_name, "PID"))
		return PROCESSES;
	return g_str_has_prefix(spec->value_name, "EVENT") ? EVENTS : ANY_TEXT;
}

static bool takes_next_word(const struct option_spec *spec)
{
	return spec->value_name && spec->value != VALUE_IF_JOINED;
}

/* With their dashes. Every flag has a --no- form, but it is offered only where the help does. */
static char **spellings_of(const struct option_spec *spec)
{
	GPtrArray *words = g_ptr_array_new_null_terminated(3, NULL, TRUE);
	g_autofree char *negation = spec->name ? g_strconcat("--no-", spec->name, NULL) : NULL;

	if (spec->letter)
		g_ptr_array_add(words, g_strdup_printf("-%c", spec->letter));
	if (spec->name)
		g_ptr_array_add(words, g_strconcat("--", spec->name, NULL));
	if (negation && strstr(spec->help, negation))
		g_ptr_array_add(words, g_steal_pointer(&negation));
	return (char **)g_ptr_array_free(words, FALSE);
}

/* The spellings of a command's options, or of those that `wanted` accepts. */
static char *option_list(const struct command *command, bool (*wanted)(const struct option_spec *))
{
	g_autoptr(GPtrArray) specs = help_options(command);
	GString *list = g_string_new(NULL);

	for (guint i = 0; i < specs->len; i++) {
		g_auto(GStrv) words = spellings_of(specs->pdata[i]);

		for (char **word = words; *word && (!wanted || wanted(specs->pdata[i])); word++)
			g_string_append_printf(list, "%s%s", list->len ? " " : "", *word);
	}
	return g_string_free(list, FALSE);
}

/* With a backslash before each of the `special` characters. */
static char *escaped(const char *text, const char *special)
{
	GString *result = g_string_new(NULL);

	for (; *text; text++)
		g_string_append_printf(result, "%s%c", strchr(special, *text) ? "\\" : "", *text);
	return g_string_free(result, FALSE);
}

static void bash_option(GString *text, const struct option_spec *spec)
{
	static const char *const kinds[] = { "text",	  "files",  "folders",
					     "processes", "events", "choices " };
	g_auto(GStrv) words = spellings_of(spec);

	for (char **word = words; *word && takes_next_word(spec); word++)
		g_string_append_printf(text, "\t\tvalues[%s]='%s%s'\n", *word, kinds[kind_of(spec)],
				       spec->choices ?: "");
}

static void bash_tables(GString *text)
{
	g_string_append(text, "_jitlens_commands() {\n\techo");
	for (const struct command *const *command = commands; *command; command++)
		g_string_append_printf(text, " %s", (*command)->name);
	g_string_append(text, "\n}\n\n_jitlens_describe() {\n\tcase $1 in\n");
	for (const struct command *const *command = commands; *command; command++) {
		const struct option_syntax *syntax = &(*command)->syntax;
		g_autoptr(GPtrArray) specs = help_options(*command);
		g_autofree char *options = option_list(*command, NULL);

		g_string_append_printf(text,
				       "\t%s)\n\t\toptions='%s'\n\t\tchoices='%s' workload=%s\n",
				       (*command)->name, options, syntax->choices ?: "",
				       syntax->takes_workload ? "yes" : "");
		for (guint i = 0; i < specs->len; i++)
			bash_option(text, specs->pdata[i]);
		g_string_append(text, "\t\t;;\n");
	}
	g_string_append(text, "\tesac\n}\n");
}

static void zsh_option(GString *text, const struct option_spec *spec)
{
	static const char *const actions[] = { " ",
					       "_files",
					       "_files -/",
					       "_jitlens_pids",
					       "_jitlens_events",
					       "_sequence compadd - " };
	g_auto(GStrv) words = spellings_of(spec);
	g_autofree char *help = escaped(spec->help, "[]\\");

	for (char **word = words; *word; word++) {
		bool is_long = (*word)[1] == '-';
		const char *joint = !spec->value_name	    ? ""
				    : takes_next_word(spec) ? (is_long ? "=" : "+")
							    : (is_long ? "=-" : "-");
		g_autoptr(GString) line = g_string_new(NULL);

		g_string_printf(line, "%s%s%s[%s]", spec->kind == OPTION_CALL ? "*" : "", *word,
				joint, help);
		if (spec->value_name) {
			g_autofree char *name = escaped(spec->value_name, ":");

			g_string_append_printf(line, "%s:%s:%s%s",
					       spec->value == VALUE_REQUIRED ? "" : ":", name,
					       actions[kind_of(spec)], spec->choices ?: "");
		}

		g_autofree char *quoted = g_shell_quote(line->str);

		g_string_append_printf(text, "\t\t\t%s\n", quoted);
	}
}

static void zsh_tables(GString *text)
{
	g_string_append(text, "_jitlens_commands() {\n\tlocal -a all=(\n");
	for (const struct command *const *command = commands; *command; command++) {
		g_autofree char *summary = g_shell_quote((*command)->summary);

		g_string_append_printf(text, "\t\t%s:%s\n", (*command)->name, summary);
	}
	g_string_append(text, "\t)\n\t_describe command all\n}\n\n"
			      "_jitlens_describe() {\n\tcase $1 in\n");
	for (const struct command *const *command = commands; *command; command++) {
		const struct option_syntax *syntax = &(*command)->syntax;
		g_autoptr(GPtrArray) specs = help_options(*command);

		g_string_append_printf(text, "\t%s)\n\t\tchoices=(%s) workload=%s\n\t\tspecs=(\n",
				       (*command)->name, syntax->choices ?: "",
				       syntax->takes_workload ? "yes" : "");
		for (guint i = 0; i < specs->len; i++)
			zsh_option(text, specs->pdata[i]);
		g_string_append(text, "\t\t)\n\t\t;;\n");
	}
	g_string_append(text, "\tesac\n}\n");
}

static void fish_option(GString *text, const char *command, const struct option_spec *spec)
{
	static const char *const values[] = {
		" -x",
		" -rF",
		" -xa '(__fish_complete_directories)'",
		" -xa '(__jitlens_item __fish_complete_pids)'",
		" -xa '(__jitlens_item __jitlens_events)'",
	};
	g_auto(GStrv) words = spellings_of(spec);
	g_autofree char *help = escaped(spec->help, "'\\");

	g_string_append_printf(text, "complete -c jitlens -n '__jitlens_options_of %s'", command);
	for (char **word = words; *word; word++) {
		bool is_long = (*word)[1] == '-';

		g_string_append_printf(text, " -%c %s", is_long ? 'l' : 's', *word + 1 + is_long);
	}
	if (takes_next_word(spec) && spec->choices)
		g_string_append_printf(text, " -xa '(__jitlens_item string split \" \" \"%s\")'",
				       spec->choices);
	else if (takes_next_word(spec))
		g_string_append(text, values[kind_of(spec)]);
	g_string_append_printf(text, " -d '%s'\n", help);
}

static void fish_tables(GString *text)
{
	for (const struct command *const *command = commands; *command; command++) {
		const char *name = (*command)->name;
		const struct option_syntax *syntax = &(*command)->syntax;
		g_autoptr(GPtrArray) specs = help_options(*command);
		g_autofree char *summary = escaped((*command)->summary, "'\\");
		g_autofree char *with_values = option_list(*command, takes_next_word);

		g_string_append_printf(
			text, "\ncomplete -c jitlens -n __jitlens_wants_command -fa %s -d '%s'\n",
			name, summary);
		if (syntax->takes_workload)
			g_string_append_printf(text, "set -g __jitlens_before_workload_%s %s\n",
					       name, with_values);
		if (syntax->choices)
			g_string_append_printf(text, "set -g __jitlens_choices_%s %s\n", name,
					       syntax->choices);
		for (guint i = 0; i < specs->len; i++)
			fish_option(text, name, specs->pdata[i]);
	}
}

GString *completion_tables(const char *shell)
{
	static const struct {
		const char *name;
		void (*write)(GString *text);
	} shells[] = { { "bash", bash_tables }, { "zsh", zsh_tables }, { "fish", fish_tables } };

	for (size_t i = 0; i < G_N_ELEMENTS(shells); i++) {
		if (strcmp(shells[i].name, shell) == 0) {
			GString *text = g_string_new(NULL);

			shells[i].write(text);
			return text;
		}
	}
	return NULL;
}
