#include "record/bpf_watch.h"

#include "base/clock.h"
#include "machine/notes.h"
#include "runtime/bpf/programs.h"

struct function {
	uint64_t address;
	uint32_t size;
	uint32_t program; /* its id, or 0 where we have only the announcement */
	uint64_t since;
	uint64_t last_alive;
	char *announced_name; /* or NULL */
	bool reported;
	bool gone;
};

struct bpf_watch {
	const struct machine *machine;
	const struct record_sink *sink;
	clockid_t clock;
	GArray *functions;     /* by age */
	struct intmap settled; /* addresses that need no second look in this step */
	uint32_t newest_program;
	uint32_t current_program; /* the one that is reporting to us */
	bool listed_in_this_step;
};

static void clear_function(void *function)
{
	g_free(((struct function *)function)->announced_name);
}

struct bpf_watch *bpf_watch_create(const struct machine *machine, const struct record_sink *sink,
				   clockid_t clock)
{
	struct bpf_watch *watch = g_new0(struct bpf_watch, 1);

	watch->machine = machine;
	watch->sink = sink;
	watch->clock = clock;
	watch->functions = g_array_new(FALSE, FALSE, sizeof(struct function));
	g_array_set_clear_func(watch->functions, clear_function);
	return watch;
}

void bpf_watch_destroy(struct bpf_watch *watch)
{
	g_array_unref(watch->functions);
	intmap_deinit(&watch->settled);
	g_free(watch);
}

static struct function *function_at(const struct bpf_watch *watch, guint index)
{
	return &g_array_index(watch->functions, struct function, index);
}

static bool overlaps(const struct function *function, uint64_t address, uint64_t size)
{
	return address < function->address + function->size && function->address < address + size;
}

/* `sighting` is NULL to say that the function had gone by `time`. */
static void send(const struct bpf_watch *watch, const struct sighting *sighting, uint64_t address,
		 uint64_t time)
{
	g_autoptr(GByteArray) note = g_byte_array_new();

	note_pack_process(note, KERNEL_PID, 0);
	if (sighting)
		note_pack_appeared(note, sighting);
	else
		note_pack_vanished(note, address, time);
	watch->sink->note(watch->sink->context, NOTE_SIGHTINGS, note->data, note->len);
}

static void report(const struct bpf_watch *watch, struct function *function,
		   struct sighting sighting)
{
	sighting.absent = sighting.seen = function->since;
	function->reported = true;
	send(watch, &sighting, 0, 0);
}

static void report_details(void *context, const struct sighting *found)
{
	struct bpf_watch *watch = context;

	for (guint i = 0; i < watch->functions->len; i++) {
		struct function *function = function_at(watch, i);
		struct sighting sighting = *found;

		if (function->program != watch->current_program || function->reported ||
		    function->address != found->address)
			continue;
		if (function->announced_name)
			sighting.symbol = function->announced_name;
		report(watch, function, sighting);
	}
}

static void ask_program(struct bpf_watch *watch, uint32_t id, bool detailed,
			void (*appeared)(void *context, const struct sighting *sighting))
{
	watch->current_program = id;
	bpf_program_report(id, detailed, &(struct sighting_sink){ appeared, NULL, watch }, NULL);
}

static void report_function(struct bpf_watch *watch, struct function *function)
{
	if (function->program)
		ask_program(watch, function->program, true, report_details);
	if (!function->reported && function->announced_name)
		report(watch, function,
		       (struct sighting){ function->address, function->size, ORIGIN_BPF,
					  .symbol = function->announced_name });
}

/* The announcement of the same code, or else a new entry. */
static void add_listed(void *context, const struct sighting *found)
{
	struct bpf_watch *watch = context;
	uint64_t now = clock_read(watch->clock), age = clock_now() - found->seen;
	struct function function = { found->address, found->size, watch->current_program,
				     now - MIN(now, age), now };

	for (guint i = 0; i < watch->functions->len; i++) {
		struct function *other = function_at(watch, i);

		if (!overlaps(other, function.address, function.size))
			continue;
		if (!other->program && other->address == function.address &&
		    other->since >= function.since) {
			other->program = function.program;
			return;
		}
		/* A load is dated before the verifier runs, and long before it has an address. */
		function.since = MAX(function.since, other->last_alive);
	}
	g_array_append_val(watch->functions, function);
}

static void list_new_programs(struct bpf_watch *watch)
{
	if (watch->listed_in_this_step)
		return;
	watch->listed_in_this_step = true;
	for (uint32_t id; (id = bpf_program_after(watch->newest_program, NULL));) {
		ask_program(watch, id, false, add_listed);
		watch->newest_program = id;
	}
}

void bpf_watch_step(struct bpf_watch *watch)
{
	uint64_t now = clock_read(watch->clock);

	watch->listed_in_this_step = false;
	intmap_deinit(&watch->settled);
	for (guint i = 0; i < watch->functions->len; i++) {
		struct function *function = function_at(watch, i);

		if (!function->reported || !function->program || function->gone)
			continue;
		function->gone = !bpf_program_is_loaded(function->program);
		if (function->gone)
			send(watch, NULL, function->address, now);
		else
			function->last_alive = now;
	}
}

void bpf_watch_see(struct bpf_watch *watch, const struct perf_record *record)
{
	struct ksymbol_record news;

	if (record->type != PERF_RECORD_KSYMBOL || !ksymbol_record_parse(record, &news) ||
	    !news.is_bpf)
		return;

	struct function function = { news.address, news.size, 0, record->time, record->time };

	intmap_deinit(&watch->settled);
	for (guint i = watch->functions->len; i-- > 0;) {
		const struct function *other = function_at(watch, i);

		/* The list is read ahead of the records, so it may already have the next occupant.
		 */
		if (!overlaps(other, news.address, news.size) || other->since > record->time)
			continue;
		if (!news.removed && !other->announced_name && !other->reported &&
		    other->address == news.address && bpf_program_is_loaded(other->program))
			function.program = other->program;
		if (other->reported)
			send(watch, NULL, other->address, record->time);
		g_array_remove_index(watch->functions, i);
	}
	if (!news.removed) {
		function.announced_name = g_strdup(news.name);
		g_array_append_val(watch->functions, function);
	}
}

static struct function *latest_at(const struct bpf_watch *watch, uint64_t address, uint64_t time,
				  bool *replaced_later)
{
	struct function *latest = NULL;

	for (guint i = 0; i < watch->functions->len; i++) {
		struct function *function = function_at(watch, i);

		if (!overlaps(function, address, 1))
			continue;
		*replaced_later |= function->since > time;
		if (function->since <= time && (!latest || function->since >= latest->since))
			latest = function;
	}
	return latest;
}

static void take_address(struct bpf_watch *watch, uint64_t address, uint64_t time)
{
	const struct mapping *mapping = address_space_find(&watch->machine->kernel.space, address);
	bool replaced_later = false;

	if ((mapping && mapping->dso->kind == DSO_KERNEL) || intmap_get(&watch->settled, address))
		return;
	list_new_programs(watch);

	struct function *function = latest_at(watch, address, time, &replaced_later);

	if (function && !function->reported)
		report_function(watch, function);
	if (!replaced_later)
		intmap_claim(&watch->settled, address)->value = true;
}

void bpf_watch_sample(struct bpf_watch *watch, const struct perf_sample *sample)
{
	if (sample->mode != PERF_RECORD_MISC_KERNEL)
		return;
	take_address(watch, sample->ip, sample->time);
	for (size_t i = 0; i < sample->chain_length; i++) {
		uint64_t entry = sample_chain_entry(sample, i);

		if (entry == (uint64_t)PERF_CONTEXT_USER)
			break;
		if (entry < (uint64_t)PERF_CONTEXT_MAX)
			take_address(watch, entry, sample->time);
	}
}
