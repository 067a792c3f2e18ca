#include "cmd/methods_follow.h"

#include "base/clock.h"
#include "code/name_fit.h"
#include "machine/notes.h"
#include "process/lifetime.h"
#include "runtime/names.h"
#include "view/method_table.h"

#include <poll.h>

#define INTERVAL_MS 10

struct printer {
	const struct code_settings *settings;
	struct out *out;
	struct method_columns columns;
	struct body_cache *bodies;
	struct intmap positions; /* by timeline: 1 + how far it has been printed */
	struct intmap last_at;	 /* by address: the last body printed there */
};

static struct printer printer_start(const struct code_settings *settings, struct out *out,
				    bool with_pid)
{
	struct printer printer = { settings,
				   out,
				   { .pid = with_pid,
				     .times = true,
				     .long_addresses = settings->kernel,
				     .tier_width = WIDEST_TIER },
				   body_cache_create(code_name_parse) };

	if (!settings->json)
		method_table_heading(out, &printer.columns);
	return printer;
}

static void printer_deinit(struct printer *printer)
{
	body_cache_destroy(printer->bodies);
	intmap_deinit(&printer->positions);
	intmap_deinit(&printer->last_at);
}

/* What a better match for the name would be is not known yet, so every match counts. */
static bool is_wanted(const struct code_settings *settings, const struct code_body *body)
{
	return (!settings->kernel || body->pid == KERNEL_PID) &&
	       (!settings->address.given || settings->address.value - body->address < body->size) &&
	       (!settings->name ||
		name_fit(settings->name, body->symbol, body->function) != FIT_NONE);
}

/* A runtime's perf map can be ahead of its other word about the same code. */
static bool was_printed(struct printer *printer, const struct code_body *body)
{
	struct intmap_slot *slot = intmap_claim(&printer->last_at, body->address);
	const struct code_body *last = slot->pointer;

	slot->pointer = (void *)body;
	return last && last->pid == body->pid && last->origin != body->origin &&
	       strcmp(last->function, body->function) == 0;
}

static void print_body(struct printer *printer, const struct code_body *body)
{
	struct method method = { *body };
	struct json json = { printer->out };

	if (!is_wanted(printer->settings, body) || was_printed(printer, body))
		return;
	if (printer->settings->json) {
		json_object_begin(&json, NULL);
		method_json(&json, &method, false);
		json_object_end(&json);
	} else {
		method_table_row(printer->out, &method, &printer->columns);
	}
}

static void print_news(struct printer *printer, struct timeline *timeline, bool only_present)
{
	struct intmap_slot *slot = intmap_claim(&printer->positions, (uintptr_t)timeline);
	size_t position = slot->value ? slot->value - 1 : 0;
	g_autoptr(GPtrArray) bodies = body_cache_list_since(printer->bodies, timeline, &position);

	slot->value = position + 1;
	for (guint i = 0; i < bodies->len; i++) {
		const struct code_body *body = bodies->pdata[i];

		if (!only_present || body->end_time == TIME_NEVER)
			print_body(printer, body);
	}
}

bool follow_processes(struct code_settings *settings, struct invocation *call, GError **error)
{
	scoped(code_source) source = code_source_open(settings, REFRESH_COMPLETE, call, error);

	if (!source)
		return false;

	scoped(lifetime) lifetime = lifetime_create(NULL, settings->pids, NULL);
	__attribute__((cleanup(printer_deinit))) struct printer printer =
		printer_start(settings, call->out, source->processes->len > 1);
	g_autoptr(GPtrArray) running = g_ptr_array_copy(source->processes, NULL, NULL);

	g_ptr_array_set_free_func(running, NULL);
	for (guint i = 0; i < running->len; i++)
		print_news(&printer, inspection_timeline(running->pdata[i]), true);
	for (bool over = false; !over && out_flush(call->out, NULL);) {
		poll(&(struct pollfd){ .fd = lifetime_fd(lifetime), .events = POLLIN }, 1,
		     INTERVAL_MS);
		over = lifetime_is_over(lifetime);
		for (guint i = running->len; i-- > 0;) {
			struct inspection *inspection = running->pdata[i];

			if (!inspection_refresh(inspection, over ? REFRESH_LAST : REFRESH_QUICK,
						NULL))
				g_ptr_array_remove_index(running, i);
			print_news(&printer, inspection_timeline(inspection), false);
		}
	}
	return true;
}

static void pass_over(void *context G_GNUC_UNUSED, const struct perf_record *record G_GNUC_UNUSED)
{
}

static void take_note(void *machine, enum note_kind kind, const void *payload, size_t size)
{
	if (kind == NOTE_SIGHTINGS)
		machine_apply_note(machine, &(struct note){ kind, cursor_over(payload, size) });
}

static void print_machine(struct printer *printer, const struct machine *machine)
{
	GHashTableIter timelines;

	g_hash_table_iter_init(&timelines, machine->timelines);
	for (void *timeline; g_hash_table_iter_next(&timelines, NULL, &timeline);)
		print_news(printer, timeline, false);
}

bool follow_recorder(const struct code_settings *settings, struct recorder *recorder,
		     struct invocation *call, GError **error)
{
	scoped(machine) machine = machine_create(&(struct symbol_options){ 0 }, call->notices);
	__attribute__((cleanup(printer_deinit))) struct printer printer =
		printer_start(settings, call->out, true);

	if (!out_flush(call->out, error) ||
	    !recorder_start(recorder, &(struct record_sink){ pass_over, take_note, machine },
			    error))
		return false;
	while (out_flush(call->out, NULL) && recorder_step(recorder))
		print_machine(&printer, machine);
	if (call->out->failure)
		recorder_abandon(recorder, "cannot write to standard output");
	call->status = recorder_finish(recorder).status;
	print_machine(&printer, machine);
	return true;
}
