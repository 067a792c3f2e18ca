#include "base/json.h"
#include "base/text.h"
#include "cmd/help.h"
#include "doctor/checks.h"

enum {
	VERDICT_WIDTH = 9,
	CHECK_WIDTH = 16,
	LABEL_WIDTH = 7,
};

struct settings {
	GArray *pids;
	bool json;
};

static const struct option_spec options[] = {
	{ OPTION_CALL, 'p', "pid", "PIDS", "also check these processes and their runtimes",
	  offsetof(struct settings, pids), parse_id_list },
	{ OPTION_FLAG, 0, "json", NULL, "print one JSON object", offsetof(struct settings, json) },
	{ OPTION_END },
};

static const struct {
	const char *word;
	enum colour colour;
} verdicts[] = {
	[VERDICT_OK] = { "ok", COLOUR_GREEN },
	[VERDICT_LACKING] = { "lacking", COLOUR_RED },
	[VERDICT_UNKNOWN] = { "unknown", COLOUR_DIM },
};

static void print_finding(struct out *out, const struct finding *finding)
{
	g_autofree char *detail = text_escape(finding->detail);

	out_colour(out, verdicts[finding->verdict].colour);
	out_printf(out, "%-*s", VERDICT_WIDTH, verdicts[finding->verdict].word);
	out_colour(out, COLOUR_NONE);
	out_printf(out, "%-*s", CHECK_WIDTH, finding->check);
	help_print_wrapped(out, detail, VERDICT_WIDTH + CHECK_WIDTH);
	if (finding->stops) {
		out_printf(out, "%*s", VERDICT_WIDTH + 2 + LABEL_WIDTH, "stops: ");
		help_print_wrapped(out, finding->stops, VERDICT_WIDTH + 2 + LABEL_WIDTH);
	}
	/* On one line, to be copied. */
	if (finding->mend) {
		out_printf(out, "%*s", VERDICT_WIDTH + 2 + LABEL_WIDTH, "mend:  ");
		out_text(out, finding->mend);
		out_char(out, '\n');
	}
}

static void print_json(struct out *out, const GArray *findings)
{
	struct json json = { out };

	json_object_begin(&json, NULL);
	json_array_begin(&json, "checks");
	for (guint i = 0; i < findings->len; i++) {
		const struct finding *finding = &g_array_index(findings, struct finding, i);

		json_object_begin(&json, NULL);
		json_string(&json, "check", finding->check);
		if (finding->pid)
			json_int(&json, "pid", finding->pid);
		else
			json_null(&json, "pid");
		json_string(&json, "status", verdicts[finding->verdict].word);
		json_string(&json, "detail", finding->detail);
		json_string(&json, "stops", finding->stops);
		json_string(&json, "mend", finding->mend);
		json_object_end(&json);
	}
	json_array_end(&json);
	json_object_end(&json);
}

static bool run(void *data, struct invocation *call, GError **error)
{
	const struct settings *settings = data;
	g_autoptr(GArray) findings = findings_create();

	if (!command_refuse_words(call, error))
		return false;
	check_machine(findings);
	for (guint i = 0; settings->pids && i < settings->pids->len; i++) {
		if (!check_process(findings, g_array_index(settings->pids, int, i), error))
			return false;
	}
	if (settings->json)
		print_json(call->out, findings);
	for (guint i = 0; !settings->json && i < findings->len; i++)
		print_finding(call->out, &g_array_index(findings, struct finding, i));
	return true;
}

static void release(void *data)
{
	g_clear_pointer(&((struct settings *)data)->pids, g_array_unref);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check what works on this machine, and how to get the rest",
	.usage = "[options]",
	.description =
		"Checks the rights and the kernel features that the other commands need, for the "
		"user who runs it. For each lack it prints what stops working, and the command that "
		"mends it. It changes nothing.",
	.examples =
		(const struct example[]){
			{ "jitlens doctor", "what this user can do here" },
			{ "jitlens doctor -p 1234", "why a process's code has no names" },
			{ NULL },
		},
	.syntax = { (const struct option_group[]){ { options }, { NULL } } },
	.settings_size = sizeof(struct settings),
	.release = release,
	.run = run,
};
