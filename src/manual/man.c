#include "manual/man.h"

#include "cmd/help.h"

/* One line of text, in which `this` is bold, or several paragraphs. */
G_GNUC_PRINTF(2, 3)
static void add_text(GString *page, const char *format, ...)
{
	va_list args;
	bool bold = false;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);

	for (const char *at = text; *at; at++) {
		if (*at == '`')
			g_string_append(page, (bold = !bold) ? "\\fB" : "\\fR");
		else if (*at == '\n')
			g_string_append(page, page->str[page->len - 1] == '\n' ? "" : "\n.PP\n");
		else if (*at == '.' && page->str[page->len - 1] == '\n')
			g_string_append(page, "\\&.");
		else if (strchr("-\\'", *at))
			g_string_append(page, *at == '-' ? "\\-" : *at == '\\' ? "\\e" : "\\(aq");
		else
			g_string_append_c(page, *at);
	}
	g_string_append_c(page, '\n');
}

static void add_item(GString *page, const char *term, const char *meaning)
{
	g_string_append(page, ".TP\n");
	add_text(page, "`%s`", term);
	add_text(page, "%s", meaning);
}

/* Builds that must be reproducible set the date. */
static char *build_date(void)
{
	const char *given = g_getenv("SOURCE_DATE_EPOCH");
	g_autoptr(GDateTime) time =
		given ? g_date_time_new_from_unix_utc(g_ascii_strtoll(given, NULL, 10))
		      : g_date_time_new_now_utc();

	return g_date_time_format(time, "%F");
}

static GString *begin_page(const char *name, const char *summary)
{
	GString *page = g_string_new(NULL);
	g_autofree char *title = g_ascii_strup(name, -1);
	g_autofree char *date = build_date();

	g_string_printf(page,
			".TH %s 1 %s \"jitlens %s\" \"jitlens manual\"\n.nh\n.ad l\n.SH NAME\n",
			title, date, JITLENS_VERSION);
	add_text(page, "%s - %s", name, summary);
	g_string_append(page, ".SH SYNOPSIS\n");
	return page;
}

static GString *command_page(const struct command *command, const char *documents)
{
	g_autofree char *name = g_strconcat("jitlens-", command->name, NULL);
	g_autoptr(GPtrArray) specs = help_options(command);
	GString *page = begin_page(name, command->summary);

	add_text(page, "`jitlens %s` %s", command->name, command->usage);
	g_string_append(page, ".SH DESCRIPTION\n");
	add_text(page, "%s", command->description);
	g_string_append(page, ".SH OPTIONS\n");
	for (guint i = 0; i < specs->len; i++) {
		const struct option_spec *spec = specs->pdata[i];
		g_autofree char *synopsis = help_option_synopsis(spec);

		add_item(page, synopsis, spec->help);
	}
	g_string_append(page, ".SH EXAMPLES\n");
	for (const struct example *example = command->examples; example->command; example++)
		add_item(page, example->command, example->purpose);
	g_string_append(page, ".SH SEE ALSO\n");
	add_text(page, "`jitlens`(1), %s/docs/commands/%s.md", documents, command->name);
	return page;
}

static GString *program_page(const char *documents)
{
	GString *page = begin_page("jitlens", "a " PROGRAM_SUMMARY);

	add_text(page, "`jitlens` " PROGRAM_USAGE);
	g_string_append(page, ".SH DESCRIPTION\n");
	add_text(page,
		 "jitlens profiles and traces programs on Linux with perf's options and files. It "
		 "gives the name, size, tier and instructions of the code that a JIT compiler "
		 "makes, while the program runs and after it has exited.\n"
		 "Results go to standard output, and warnings to standard error.");
	g_string_append(page, ".SH COMMANDS\n");
	for (const struct command *const *command = commands; *command; command++) {
		g_string_append(page, ".TP\n");
		add_text(page, "`jitlens-%s`(1)", (*command)->name);
		add_text(page, "%s", (*command)->summary);
	}
	g_string_append(page, ".SH ENVIRONMENT\n");
	add_item(page, "NO_COLOR", "print without colour, also on a terminal");
	add_item(page, "DEBUGINFOD_URLS", "the servers to ask for missing debug files");
	g_string_append(page, ".SH EXIT STATUS\n");
	add_text(page,
		 "0 on success, 1 on failure and 2 on wrong usage. A command that runs a workload "
		 "gives the workload's status.");
	g_string_append(page, ".SH SEE ALSO\n");
	add_text(page, "`perf`(1), %s/docs", documents);
	return page;
}

GString *man_page(const struct command *command, const char *documents)
{
	return command ? command_page(command, documents) : program_page(documents);
}
