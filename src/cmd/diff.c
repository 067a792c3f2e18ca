#include "view/diff.h"

#include "base/text.h"
#include "cmd/reading.h"
#include "cmd/result_file.h"
#include "profile/recording_guard.h"
#include "view/export/diff_html.h"

#include <math.h>

struct settings {
	struct reading_settings reading;
	struct selection_options selection;
	double percent_limit;
	double fail_above;
	const char *html;
	bool children;
	bool json;
};

static bool parse_percent(void *field, const char *value, GError **error)
{
	g_autofree char *number = g_strndup(value, strlen(value) - g_str_has_suffix(value, "%"));

	return parse_real(number, field, error);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ OPTION_FLAG, 0, "children", NULL, "count samples for their callers too", AT(children) },
	{ OPTION_CALL, 0, "percent-limit", "PERCENT",
	  "leave out functions that are lighter in both recordings", AT(percent_limit),
	  parse_percent },
	{ OPTION_CALL, 0, "fail-above", "PERCENT",
	  "exit with 1 if a share grew by more than this many points, and more than noise",
	  AT(fail_above), parse_percent },
	{ OPTION_FLAG, 0, "json", NULL, "print one JSON object", AT(json) },
	{ OPTION_PATH, 0, "html", "FILE", "also write a page with a differential flame graph",
	  AT(html) },
	{ OPTION_STRING, 'e', "event", "NAME", "which of several events to compare (the first)",
	  AT(selection.event) },
	{ OPTION_STRING, 0, "time", "SPAN", "only samples within a part of each, such as 50%-100%",
	  AT(reading.replay.time) },
	{ OPTION_CALL, 0, "cpu", "CPUS", "only samples on these CPUs, such as 0,2-3",
	  AT(reading.replay.cpus), parse_cpu_list },
	{ OPTION_STRING, 'C', "comms", "NAMES", "only threads of these names",
	  AT(reading.filter.comms) },
	{ OPTION_CALL, 0, "pid", "PIDS", "only these processes", AT(reading.filter.pids),
	  parse_id_list },
	{ OPTION_CALL, 0, "tid", "TIDS", "only these threads", AT(reading.filter.tids),
	  parse_id_list },
	{ OPTION_STRING, 'd', "dsos", "NAMES", "only code of these programs and libraries",
	  AT(reading.filter.dsos) },
	{ OPTION_STRING, 'S', "symbols", "NAMES", "only these symbols or functions",
	  AT(reading.filter.symbols) },
	{ OPTION_FLAG, 'f', "force", NULL, "read files of another user, as is done anyway",
	  AT(reading.force) },
	{ OPTION_END },
};

struct input {
	struct reading_settings reading;
	struct replay *replay;
	struct selection *selection;
};

static void input_deinit(struct input *input)
{
	g_clear_pointer(&input->selection, selection_destroy);
	g_clear_pointer(&input->replay, replay_destroy);
}

static bool input_open(struct input *input, const char *path, const struct settings *settings,
		       struct invocation *call, GError **error)
{
	input->reading = settings->reading;
	input->reading.replay.path = path;
	/* Functions are filtered once they are matched, as one may go by two names. */
	input->reading.filter.dsos = input->reading.filter.symbols = NULL;
	input->replay = reading_open(&input->reading, call, error);
	return input->replay;
}

static bool input_read(struct input *input, struct selection_options wanted, GError **error)
{
	input->selection = selection_create(input->replay, &input->reading.filter, &wanted, error);
	if (!input->selection)
		g_prefix_error(error, "%s: ", input->reading.replay.path);
	return input->selection;
}

static bool has_event(const struct replay *replay, const char *name)
{
	for (unsigned i = 0; i < replay->meta->event_count; i++) {
		if (strcmp(replay->meta->events[i]->name, name) == 0)
			return true;
	}
	return false;
}

static bool read_both(struct input *old, struct input *new, struct selection_options wanted,
		      struct notices *notices, GError **error)
{
	if (!input_read(old, wanted, error))
		return false;

	const char *event = old->selection->event->name;

	if (has_event(new->replay, event))
		wanted.event = event;
	if (!input_read(new, wanted, error))
		return false;
	if (strcmp(event, new->selection->event->name) != 0)
		notice(notices, "comparing shares of different events: %s and %s", event,
		       new->selection->event->name);
	return true;
}

static bool report_growth(const struct comparison *comparison, double limit,
			  struct notices *notices)
{
	bool failed = false;

	for (guint i = 0; i < comparison->changes->len; i++) {
		const struct change *change = comparison_change(comparison, i);

		if (!change_exceeds(change, limit))
			continue;

		g_autofree char *name = text_escape(change->label->name);

		notice(notices, "%s grew from %.2f%% to %.2f%%, by more than %g points", name,
		       change->percents[SIDE_OLD], change->percents[SIDE_NEW], limit);
		failed = true;
	}
	return failed;
}

static void write_page(struct out *out, void *comparison)
{
	diff_html_write(out, comparison);
}

static bool show(struct comparison *comparison, const struct settings *settings,
		 struct invocation *call, GError **error)
{
	struct json json = { call->out };
	mode_t mode = result_file_mode(comparison->sides[SIDE_OLD]->replay->options->path) &
		      result_file_mode(comparison->sides[SIDE_NEW]->replay->options->path);

	if (settings->html &&
	    !result_file_write(settings->html, mode, write_page, comparison, error))
		return false;
	if (!settings->json) {
		diff_print(call->out, comparison, settings->percent_limit);
		/* So that the verdict comes last. A failure is reported after the command. */
		out_flush(call->out, NULL);
	}
	call->status = report_growth(comparison, settings->fail_above, call->notices);
	if (settings->json) {
		json_object_begin(&json, NULL);
		diff_json(&json, comparison, settings->percent_limit);
		json_bool(&json, "failed", call->status);
		json_object_end(&json);
	}
	return true;
}

static bool run(void *data, struct invocation *call, GError **error)
{
	struct settings *settings = data;
	char **words = call->words;
	__attribute__((cleanup(input_deinit))) struct input old = { 0 }, new = { 0 };

	if (g_strv_length(words) > SIDE_COUNT)
		return fail(error, ERROR_USAGE,
			    "unexpected argument '%s': diff takes two recordings",
			    words[SIDE_COUNT]);
	if (g_strcmp0(settings->html, "-") == 0)
		return fail(error, ERROR_USAGE,
			    "--html takes a file: standard output has the table");
	if (settings->html && !refuse_recording(settings->html, error))
		return false;
	if (!input_open(&old, words[0] ?: "perf.data.old", settings, call, error) ||
	    !input_open(&new, words[0] && words[1] ? words[1] : "perf.data", settings, call,
			error) ||
	    !read_both(&old, &new, settings->selection, call->notices, error))
		return false;

	scoped(comparison) comparison = comparison_create(
		old.selection, new.selection, &settings->reading.filter, settings->children, error);

	if (!comparison)
		return false;
	if (!comparison->changes->len)
		return fail(error, ERROR_MISSING, "no sample passes the filters");
	return show(comparison, settings, call, error);
}

static void release(void *data)
{
	reading_settings_release(&((struct settings *)data)->reading);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "compare two recordings, function by function",
	.usage = "[options] [OLD [NEW]]",
	.description = "Shows each function's share in two recordings, the greatest change first, whatever "
		       "its addresses and tiers were. Changes that sampling noise can explain are marked. "
		       "OLD is perf.data.old and NEW is perf.data unless they are named.",
	.examples = (const struct example[]){
		{ "jitlens diff", "the last recording against the one before it" },
		{ "jitlens diff main.data branch.data --fail-above 5 --html diff.html",
		  "fail a CI job if a function gained over 5 points, and draw where" },
		{ NULL },
	},
	.syntax = {
		.groups = (const struct option_group[]){ { options }, { symbol_options, AT(reading.replay.symbols) }, { NULL } },
		.perf_only = "-b --baseline-only -c --compute -D --dump-raw-trace -F --formula -m --modules "
			     "-o --order -p --period -q --quiet -s --sort -t --field-separator -v --verbose "
			     "--cycles-hist --percentage --stream",
	},
	.settings_size = sizeof(struct settings),
	.defaults = &(const struct settings){ .fail_above = INFINITY },
	.release = release,
	.run = run,
};
