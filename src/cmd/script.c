#include "cmd/reading.h"
#include "profile/stack.h"
#include "view/header_text.h"
#include "view/script_text.h"

struct settings {
	struct reading_settings reading;
	struct script_style style;
	bool header;
	bool header_only;
};

static bool parse_fields(void *field, const char *value, GError **error)
{
	return script_fields_parse(field, value, error);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
	{ OPTION_CALL, 'F', "fields", "FIELDS",
	  "comm, pid, tid, cpu, time, period, event, ip, sym, symoff, dso; +NAME adds and -NAME removes",
	  AT(style.fields), parse_fields },
	{ OPTION_FLAG, 'G', "hide-call-graph", NULL,
	  "one line for each sample, without its callers", AT(style.hide_stacks) },
	{ OPTION_NUMBER, 0, "max-stack", "N", "print only the innermost frames",
	  AT(style.max_stack) },
	{ OPTION_FLAG, 0, "ns", NULL, "give times in nanoseconds", AT(style.nanoseconds) },
	{ OPTION_FLAG, 0, "header", NULL, "first describe the recording", AT(header) },
	{ OPTION_FLAG, 0, "header-only", NULL, "only describe the recording", AT(header_only) },
	{ OPTION_END },
};

static bool passes(struct filter *filter, struct replay *replay, const struct replay_item *item)
{
	const struct thread *thread = item->thread;

	return filter_takes_thread(filter, thread->pid, thread->tid, thread->comm) &&
	       filter_takes_routine(filter,
				    sample_leaf(replay->resolver, &item->sample, thread).routine);
}

static bool run(void *data, struct invocation *call, GError **error)
{
	struct settings *settings = data;
	scoped(filter) filter = command_refuse_words(call, error)
					? filter_create(&settings->reading.filter, error)
					: NULL;
	scoped(replay) replay = filter ? reading_open(&settings->reading, call, error) : NULL;
	scoped(script_printer) printer =
		replay ? script_printer_create(call->out, replay, &settings->style, error) : NULL;

	if (!printer)
		return false;
	if (isatty(call->out->fd))
		settings->reading.replay.progress = NULL;
	if (settings->header || settings->header_only)
		header_print(call->out, replay->meta);
	if (settings->header_only)
		return true;
	for (struct replay_item item; !call->out->failure && replay_next(replay, &item, error);) {
		if (item.record.type == PERF_RECORD_SAMPLE && passes(filter, replay, &item))
			script_print_sample(printer, &item);
	}
	return !*error;
}

static void release(void *data)
{
	reading_settings_release(&((struct settings *)data)->reading);
}

const struct command script_command = {
	.name = "script",
	.summary = "print each sample of a recording",
	.usage = "[options]",
	.description = "Prints the samples in time order, in the text that perf script gives, so that the "
		       "tools which read that can read this.",
	.examples = (const struct example[]){
		{ "jitlens script", "every sample, with its call chain" },
		{ "jitlens script -G -F time,ip,sym --ns", "one short line for each sample" },
		{ NULL },
	},
	.syntax = {
		.groups = (const struct option_group[]){ { options }, READING_OPTION_GROUPS(AT(reading)), { NULL } },
		.perf_only = "-a --all-cpus --debug-mode -D --dump-raw-trace -g --gen-script -I --show-info "
			     "-L --Latency -l --list -s --script -v --verbose --addr-range "
			     "--call-ret-trace --call-trace --deltatime --demangle-kernel --dlarg --dlfilter "
			     "--dump-unsorted-raw-trace --full-source-path --graph-function --guest-code "
			     "--guestkallsyms --guestmodules --guestmount --guestvmlinux --inline --insn-trace "
			     "--itrace --list-dlfilters --max-blocks --per-event-dump --reltime --show-bpf-events "
			     "--show-cgroup-events --show-kernel-path --show-lost-events --show-mmap-events "
			     "--show-namespace-events --show-on-off-events --show-round-events "
			     "--show-switch-events --show-task-events --show-text-poke-events --stitch-lbr "
			     "--stop-bt --switch-off --switch-on --xed",
	},
	.settings_size = sizeof(struct settings),
	.release = release,
	.run = run,
};
