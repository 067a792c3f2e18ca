#include "cmd/code_source.h"
#include "view/excerpt_text.h"

#define LONGEST_RANGE (64 << 20)

struct settings {
	struct code_settings code;
	struct listing_style style;
	struct optional_address start;
	struct optional_address stop;
	bool all;
	enum switch_state stdio;
};

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ OPTION_CALL, 0, "start-address", "ADDRESS", "from this address on", AT(start),
	  parse_address },
	{ OPTION_CALL, 0, "stop-address", "ADDRESS", "up to this one (the end of the function)",
	  AT(stop), parse_address },
	{ OPTION_FLAG, 0, "all", NULL,
	  "also the functions of the process's ELF files, or the kernel's", AT(all) },
	{ OPTION_CALL, 'M', "disassembler-style", "STYLE", "att or intel (att)", AT(style.syntax),
	  parse_syntax, .choices = "att intel" },
	{ OPTION_FLAG, 0, "asm-raw", NULL, "show each instruction's bytes", AT(style.raw_bytes) },
	{ OPTION_SWITCH, 0, "stdio", NULL, NULL, AT(stdio) },
	{ OPTION_END },
};

static bool check_settings(const struct settings *settings, GError **error)
{
	const struct code_settings *code = &settings->code;
	uint64_t start = settings->start.value, stop = settings->stop.value;

	if (!code_settings_check(code, error))
		return false;
	if (settings->stdio == SWITCH_OFF)
		return fail(error, ERROR_USAGE,
			    "--no-stdio is not supported: disasm only prints text");
	if ((code->name != NULL) + code->address.given + settings->start.given > 1)
		return fail(error, ERROR_USAGE,
			    "give only one of -s, --address and --start-address");
	if (settings->stop.given && (!settings->start.given || stop <= start))
		return fail(error, ERROR_USAGE, "--stop-address needs a lower --start-address");
	if (settings->stop.given && stop - start > LONGEST_RANGE && code_settings_inspect(code))
		return fail(error, ERROR_USAGE, "the range is longer than %d MB",
			    LONGEST_RANGE >> 20);
	return !settings->all || code_settings_inspect(code) ||
	       fail(error, ERROR_USAGE, "--all needs running code: give -p PID or --kernel");
}

static struct inspection *process_of(const struct code_source *source, const struct method *method)
{
	for (guint i = 0; source->processes && i < source->processes->len; i++) {
		if (inspection_pid(source->processes->pdata[i]) == method->body.pid)
			return source->processes->pdata[i];
	}
	return NULL;
}

static void choose_methods(const struct settings *settings, struct code_source *source,
			   GArray *excerpts, GError **error)
{
	uint64_t start = settings->start.value;
	uint64_t stop = settings->stop.given ? settings->stop.value : UINT64_MAX;

	code_settings_select(&settings->code, source->methods, error);
	if (settings->start.given)
		method_list_keep_within(source->methods, start,
					settings->stop.given ? stop - 1 : start);
	method_list_sort(source->methods, ORDER_ADDRESS);
	for (guint i = 0; i < source->methods->len; i++) {
		const struct method *method = &g_array_index(source->methods, struct method, i);

		excerpts_add_method(excerpts, method, process_of(source, method), start, stop);
	}
}

/* What a running process has beside its bodies. */
static void choose_in_process(const struct settings *settings, struct inspection *inspection,
			      GArray *excerpts)
{
	uint64_t address = settings->code.address.value;

	if (settings->start.given) {
		excerpts_add_range(excerpts, inspection, settings->start.value,
				   settings->stop.value);
	} else if (!settings->code.address.given) {
		if (settings->all)
			excerpts_add_natives(excerpts, inspection, settings->code.name);
	} else if (!inspection_find(inspection, address) &&
		   !excerpts_add_native_at(excerpts, inspection, address)) {
		excerpts_add_range(excerpts, inspection, address, 0);
	}
}

static bool choose(const struct settings *settings, struct code_source *source, GArray *excerpts,
		   GError **error)
{
	g_autoptr(GError) no_match = NULL;

	if (!source->processes || !settings->start.given)
		choose_methods(settings, source, excerpts, &no_match);
	for (guint i = 0; source->processes && i < source->processes->len; i++)
		choose_in_process(settings, source->processes->pdata[i], excerpts);
	if (excerpts->len)
		return true;
	return fail(error, ERROR_MISSING, "%s%s",
		    no_match		   ? no_match->message
		    : source->methods->len ? "that is bytecode, not machine code"
					   : "no generated code was found",
		    source->replay ? "; annotate lists a recording's native functions"
		    : source->processes && !settings->all ? "; --all adds the native functions"
							  : "");
}

struct job {
	const struct settings *settings;
	struct out *out;
	struct json json;
	unsigned machine;
	guint shown;
};

static bool show(struct job *job, const struct excerpt *excerpt, GError **error)
{
	const struct settings *settings = job->settings;
	scoped(listing) listing =
		excerpt_listing(excerpt, job->machine, settings->style.syntax, error);

	if (!listing)
		return false;
	if (!settings->code.json) {
		excerpt_print(job->out, excerpt, listing, &settings->style);
	} else {
		if (!job->shown) {
			json_object_begin(&job->json, NULL);
			json_array_begin(&job->json, "functions");
		}
		excerpt_json(&job->json, excerpt, listing);
	}
	job->shown++;
	return true;
}

/* Code that is not to be had is passed over, unless that goes for all that is left. */
static bool show_all(struct job *job, const GArray *excerpts, struct notices *notices,
		     GError **error)
{
	g_autoptr(GError) failure = NULL;
	bool hopeless = false;
	guint failures = 0;

	for (guint i = 0; i < excerpts->len && !hopeless && !job->out->failure; i++) {
		GError *cause = NULL;

		if (show(job, &g_array_index(excerpts, struct excerpt, i), &cause))
			continue;
		hopeless = !error_is(cause, ERROR_FAILED);
		g_clear_error(&failure);
		failure = cause;
		failures++;
	}
	if (job->shown && job->settings->code.json) {
		json_array_end(&job->json);
		json_object_end(&job->json);
	}
	if (failure && (hopeless || !job->shown))
		return fail(error, ERROR_FAILED, "cannot show the code: %s", failure->message);
	if (failure)
		notice(notices, "%u of %u bodies are left out; for the last, %s", failures,
		       excerpts->len, failure->message);
	return true;
}

static bool run(void *data, struct invocation *call, GError **error)
{
	struct settings *settings = data;

	if (call->words[0] && !settings->code.name)
		settings->code.name = *call->words++;
	if (!command_refuse_words(call, error) || !check_settings(settings, error))
		return false;

	scoped(code_source) source = code_source_open(&settings->code, REFRESH_LAST, call, error);
	g_autoptr(GArray) excerpts = excerpts_create();

	if (!source || !choose(settings, source, excerpts, error))
		return false;

	unsigned machine =
		source->replay ? replay_machine(source->replay) : disasm_native_machine();

	return show_all(&(struct job){ settings, call->out, { call->out }, machine }, excerpts,
			call->notices, error);
}

static void release(void *data)
{
	code_settings_release(&((struct settings *)data)->code);
}

const struct command disasm_command = {
	.name = "disasm",
	.summary = "disassemble the code of a running process or a jitdump",
	.usage = "[options] [-p PID | --kernel | -i FILE] [NAME]",
	.description =
		"Disassembles generated code, every body unless some are chosen. A running "
		"process is read as it runs, and never stopped. A jitdump has the bytes of all "
		"its code, and a recording those of the code that was sampled.",
	.examples =
		(const struct example[]){
			{ "jitlens disasm -p 1234 -s hot",
			  "every compilation of the function hot" },
			{ "jitlens disasm -p 1234 --address 0x7f1be1275b10 -M intel",
			  "the code around an address" },
			{ "jitlens disasm -i jit-1234.dump", "all that a process compiled" },
			{ "jitlens disasm --kernel -s my_filter",
			  "an eBPF program, with its source lines" },
			{ NULL },
		},
	.syntax = { .groups = (const struct option_group[]){ { code_options, AT(code) },
							     { options },
							     { NULL } } },
	.settings_size = sizeof(struct settings),
	.defaults = &(const struct settings){ .style.measure = MEASURE_NONE },
	.release = release,
	.run = run,
};
