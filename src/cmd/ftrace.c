#include "cmd/ftrace_run.h"
#include "cmd/help.h"
#include "view/call_times.h"

#define FIELD(name) offsetof(struct ftrace_settings, name)

enum {
	SMALLEST_BUFFER = 1024
};

static bool parse_pattern(void *field, const char *value, GError **error)
{
	GPtrArray **patterns = field;
	const char *colon = strchr(value, ':');

	/*
	 * The kernel would take these for a line number, a removal, or a trigger that outlasts us.
	 */
	if (!*value || g_ascii_isdigit(*value) || *value == '!' || strpbrk(value, " \t\n") ||
	    (colon && (!g_str_has_prefix(colon, ":mod:") || strchr(colon + 5, ':'))))
		return fail(error, ERROR_USAGE,
			    "'%s' is not a function or a pattern such as vfs_* or *:mod:ext4",
			    value);
	if (!*patterns)
		*patterns = g_ptr_array_new();
	g_ptr_array_add(*patterns, (void *)value);
	return true;
}

static bool parse_list_pattern(void *field, const char *value, GError **error G_GNUC_UNUSED)
{
	*(const char **)field = value ? value : "*";
	return true;
}

static bool parse_buffer_size(void *field, const char *value, GError **error)
{
	bool had_unit;

	if (!parse_size(value, field, &had_unit, error))
		return false;
	if (!had_unit)
		return fail(error, ERROR_USAGE, "'%s' needs a unit: B, K, M or G", value);
	return *(uint64_t *)field >= SMALLEST_BUFFER ||
	       fail(error, ERROR_USAGE, "the buffer must be 1K at least");
}

static bool parse_order(void *field, const char *value, GError **error)
{
	*(GCompareFunc *)field = call_times_order(value);
	return *(GCompareFunc *)field ||
	       fail(error, ERROR_USAGE, "'%s' is not total, avg, max, count or name", value);
}

struct suboption {
	const char *name;
	bool *flag; /* one or the other */
	uint64_t *number;
};

static bool parse_suboptions(const struct suboption *known, const char *synopsis, const char *text,
			     GError **error)
{
	g_auto(GStrv) items = g_strsplit(text, ",", -1);

	for (char **item = items; *item; item++) {
		const struct suboption *option = known;
		char *value = strchr(*item, '=');
		uint64_t number = 1;

		if (value)
			*value++ = '\0';
		while (option->name && strcmp(option->name, *item) != 0)
			option++;
		if (!option->name || (option->number && !value))
			return fail(error, ERROR_USAGE, "'%s' is none of %s", *item, synopsis);
		if (value && !parse_number(value, &number, error))
			return false;
		if (option->number)
			*option->number = number;
		if (option->flag)
			*option->flag = number;
	}
	return true;
}

#define FUNCTION_OPTIONS "call-graph, irq-info"
#define GRAPH_OPTIONS "depth=N, thresh=MICROSECONDS, nosleep-time, noirqs, verbose, tail"

static bool parse_function_options(void *field, const char *value, GError **error)
{
	struct ftrace_request *request = field;
	const struct suboption known[] = {
		{ "call-graph", &request->call_graph },
		{ "irq-info", &request->irq_info },
		{ NULL },
	};

	return parse_suboptions(known, FUNCTION_OPTIONS, value, error);
}

static bool parse_graph_options(void *field, const char *value, GError **error)
{
	struct ftrace_request *request = field;
	const struct suboption known[] = {
		{ "depth", NULL, &request->depth },
		{ "thresh", NULL, &request->threshold },
		{ "nosleep-time", &request->no_sleep_time },
		{ "noirqs", &request->no_irqs },
		{ "verbose", &request->verbose },
		{ "tail", &request->tail },
		{ NULL },
	};

	return parse_suboptions(known, GRAPH_OPTIONS, value, error);
}

static const struct option_spec options[] = {
	{ OPTION_CALL, 'p', "pid", "PIDS", "trace these processes, with all their threads",
	  FIELD(pids), parse_id_list },
	{ OPTION_CALL, 0, "tid", "TIDS", "trace these threads", FIELD(tids), parse_id_list },
	{ OPTION_FLAG, 'a', "all-cpus", NULL, "trace every process", FIELD(all_cpus) },
	{ OPTION_CALL, 'C', "cpu", "CPUS", "trace what runs on these CPUs, such as 0,2-3",
	  FIELD(request.cpus), parse_cpu_list },
	{ OPTION_FLAG, 0, "inherit", NULL, "trace the target's new children too",
	  FIELD(request.inherit) },
	{ OPTION_STRING, 't', "tracer", "NAME", "function_graph (the default) or function",
	  FIELD(request.tracer), .choices = "function function_graph" },
	{ OPTION_CALL, 'T', "trace-funcs", "PATTERN",
	  "trace only these functions; the default tracer becomes function",
	  FIELD(request.functions), parse_pattern },
	{ OPTION_CALL, 'N', "notrace-funcs", "PATTERN", "leave these functions out; likewise",
	  FIELD(request.excluded), parse_pattern },
	{ OPTION_CALL, 'G', "graph-funcs", "PATTERN",
	  "graph only these functions and what they call", FIELD(request.graph_functions),
	  parse_pattern },
	{ OPTION_CALL, 'g', "nograph-funcs", "PATTERN",
	  "leave these functions and what they call out of the graph",
	  FIELD(request.graph_excluded), parse_pattern },
	{ OPTION_CALL, 'F', "funcs", "PATTERN", "list the functions that can be traced",
	  FIELD(list_pattern), parse_list_pattern, VALUE_IF_NEXT },
	{ OPTION_CALL, 0, "func-opts", "LIST", FUNCTION_OPTIONS, FIELD(request),
	  parse_function_options, .choices = "call-graph irq-info" },
	{ OPTION_CALL, 0, "graph-opts", "LIST", GRAPH_OPTIONS, FIELD(request),
	  parse_graph_options },
	{ OPTION_CALL, 'm', "buffer-size", "SIZE",
	  "each CPU's buffer, with B, K, M or G (default 8M)", FIELD(request.buffer_size),
	  parse_buffer_size },
	{ OPTION_NUMBER, 'D', "delay", "MS", "start tracing this long after the command",
	  FIELD(delay) },
	{ OPTION_FLAG, 'n', "use-nsec", NULL, "latency: count in nanoseconds", FIELD(nanoseconds) },
	{ OPTION_CALL, 's', "sort", "KEY", "profile: total (the default), avg, max, count or name",
	  FIELD(order), parse_order, .choices = "total avg max count name" },
	{ OPTION_FLAG, 0, "json", NULL, "latency and profile: print JSON", FIELD(json) },
	{ OPTION_END },
};

static bool choose_tracer(struct ftrace_settings *settings, GError **error)
{
	struct ftrace_request *request = &settings->request;
	bool needs_graph = settings->mode != FTRACE_TRACE || ftrace_has_graph_settings(request);
	bool needs_function = request->call_graph || request->irq_info;

	if (!request->tracer) {
		bool flat = needs_function || request->functions || request->excluded;

		request->tracer = flat && !needs_graph ? "function" : "function_graph";
	}
	if (needs_graph && strcmp(request->tracer, "function") == 0)
		return fail(error, ERROR_USAGE,
			    "-G, -g, --graph-opts, latency and profile need -t function_graph");
	return !needs_function || strcmp(request->tracer, "function_graph") != 0 ||
	       fail(error, ERROR_USAGE, "--func-opts needs -t function");
}

static bool check_settings(const struct ftrace_settings *settings, GError **error)
{
	if (settings->all_cpus && (settings->pids || settings->tids))
		return fail(error, ERROR_USAGE, "-a cannot go with -p or --tid");
	if (settings->mode == FTRACE_LATENCY && !settings->request.functions)
		return fail(error, ERROR_USAGE, "latency needs a function: -T NAME");
	if (settings->mode != FTRACE_LATENCY && settings->nanoseconds)
		return fail(error, ERROR_USAGE, "-n is for ftrace latency");
	if (settings->mode != FTRACE_PROFILE && settings->order)
		return fail(error, ERROR_USAGE, "-s is for ftrace profile");
	return settings->mode != FTRACE_TRACE || !settings->json ||
	       fail(error, ERROR_USAGE, "--json is for ftrace latency and ftrace profile");
}

static bool run_mode(struct ftrace_settings *settings, char **command, struct invocation *call,
		     GError **error)
{
	const struct ftrace_request *request = &settings->request;

	if (settings->list_pattern &&
	    (*command || settings->pids || settings->tids || settings->json || settings->all_cpus ||
	     settings->delay || request->cpus || request->functions || request->excluded ||
	     request->graph_functions || request->graph_excluded || request->inherit ||
	     request->buffer_size || request->call_graph || request->irq_info ||
	     ftrace_has_graph_settings(request)))
		return fail(
			error, ERROR_USAGE,
			"-F only lists functions, as text: it cannot go with a target, a tracer's options or --json");
	if (settings->list_pattern)
		return ftrace_list_functions(settings->list_pattern, call->out, error);
	return check_settings(settings, error) && choose_tracer(settings, error) &&
	       ftrace_run(settings, command, call, error);
}

extern const struct command ftrace_command;

static bool run(void *data, struct invocation *call, GError **error)
{
	static const char *const modes[] = { "trace", "latency", "profile" };
	struct ftrace_settings *settings = data;

	/* Only the very first word names a mode, and the options then follow it. */
	for (unsigned mode = 0; mode < G_N_ELEMENTS(modes); mode++) {
		if (g_strcmp0(call->argv[2], modes[mode]) != 0)
			continue;

		bool wants_help = false;
		g_autofree char **words = options_parse(&ftrace_command.syntax, call->words + 1,
							settings, &wants_help, error);

		settings->mode = mode;
		if (wants_help)
			help_print_command(call->out, &ftrace_command);
		return wants_help || (words && run_mode(settings, words, call, error));
	}
	return run_mode(settings, call->words, call, error);
}

static void release(void *data)
{
	struct ftrace_settings *settings = data;

	g_clear_pointer(&settings->pids, g_array_unref);
	g_clear_pointer(&settings->tids, g_array_unref);
	g_clear_pointer(&settings->request.cpus, g_array_unref);
	g_clear_pointer(&settings->request.functions, g_ptr_array_unref);
	g_clear_pointer(&settings->request.excluded, g_ptr_array_unref);
	g_clear_pointer(&settings->request.graph_functions, g_ptr_array_unref);
	g_clear_pointer(&settings->request.graph_excluded, g_ptr_array_unref);
}

const struct command ftrace_command = {
	.name = "ftrace",
	.summary = "trace the kernel functions that a program calls",
	.usage = "[trace|latency|profile] [options] [-- COMMAND]",
	.description =
		"Streams the kernel's function or function_graph trace of a command, of running "
		"processes or of the whole machine. `latency` prints a histogram of a function's "
		"durations instead, and `profile` a table of calls and times per function.\n"
		"It needs root. The tracer's settings are put back however the run ends.",
	.examples =
		(const struct example[]){
			{ "jitlens ftrace -G vfs_read -- cat /etc/hostname",
			  "graph what the kernel does for each read" },
			{ "jitlens ftrace --inherit -T 'do_sys_open*' -- make",
			  "list the opens of make and all its children" },
			{ "jitlens ftrace latency -T vfs_fsync -a -- sleep 10",
			  "show how long fsync takes on this machine" },
			{ "jitlens ftrace profile -p 1234 -- sleep 1",
			  "rank the kernel functions that a process spends time in" },
			{ NULL },
		},
	.syntax = { (const struct option_group[]){ { options }, { NULL } },
		    "-b --use-bpf -v --verbose", true, .choices = "trace latency profile" },
	.settings_size = sizeof(struct ftrace_settings),
	.release = release,
	.run = run,
};
