#include "runtime/bpf/tracker.h"

#include "base/clock.h"
#include "base/intmap.h"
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

struct bpf_tracker {
	enum bpf_reporting reporting;
	struct sighting_sink sink;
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

struct bpf_tracker *bpf_tracker_create(enum bpf_reporting reporting, clockid_t clock,
				       const struct sighting_sink *sink)
{
	struct bpf_tracker *tracker = g_new0(struct bpf_tracker, 1);

	tracker->reporting = reporting;
	tracker->sink = *sink;
	tracker->clock = clock;
	tracker->functions = g_array_new(FALSE, FALSE, sizeof(struct function));
	g_array_set_clear_func(tracker->functions, clear_function);
	return tracker;
}

void bpf_tracker_destroy(struct bpf_tracker *tracker)
{
	g_array_unref(tracker->functions);
	intmap_deinit(&tracker->settled);
	g_free(tracker);
}

static struct function *function_at(const struct bpf_tracker *tracker, guint index)
{
	return &g_array_index(tracker->functions, struct function, index);
}

static bool overlaps(const struct function *function, uint64_t address, uint64_t size)
{
	return address < function->address + function->size && function->address < address + size;
}

static void report_end(const struct bpf_tracker *tracker, uint64_t address, uint64_t time)
{
	tracker->sink.vanished(tracker->sink.context, address, time);
}

static void report(const struct bpf_tracker *tracker, struct function *function,
		   struct sighting sighting)
{
	sighting.absent = sighting.seen = function->since;
	function->reported = true;
	tracker->sink.appeared(tracker->sink.context, &sighting);
}

static void report_details(void *context, const struct sighting *found)
{
	struct bpf_tracker *tracker = context;

	for (guint i = 0; i < tracker->functions->len; i++) {
		struct function *function = function_at(tracker, i);
		struct sighting sighting = *found;

		if (function->program != tracker->current_program || function->reported ||
		    function->address != found->address)
			continue;
		if (function->announced_name)
			sighting.symbol = function->announced_name;
		report(tracker, function, sighting);
	}
}

static bool ask_program(struct bpf_tracker *tracker, uint32_t id, bool detailed,
			void (*appeared)(void *context, const struct sighting *sighting),
			GError **error)
{
	tracker->current_program = id;
	return bpf_program_report(id, detailed, &(struct sighting_sink){ appeared, NULL, tracker },
				  error);
}

static void report_name(struct bpf_tracker *tracker, struct function *function, const char *name)
{
	report(tracker, function,
	       (struct sighting){ function->address, function->size, ORIGIN_BPF, .symbol = name });
}

/* The other functions of its program are reported with it. */
static void report_function(struct bpf_tracker *tracker, struct function *function)
{
	if (function->program)
		ask_program(tracker, function->program, true, report_details, NULL);
	if (!function->reported && function->announced_name)
		report_name(tracker, function, function->announced_name);
}

/* Completes the entry of a function that was announced, or else adds one. */
static void add_listed(void *context, const struct sighting *found)
{
	struct bpf_tracker *tracker = context;
	uint64_t now = clock_read(tracker->clock), age = clock_now() - found->seen;
	struct function function = { found->address, found->size, tracker->current_program,
				     now - MIN(now, age), now };

	for (guint i = 0; i < tracker->functions->len; i++) {
		struct function *other = function_at(tracker, i);

		if (!overlaps(other, function.address, function.size))
			continue;
		if (!other->program && other->address == function.address &&
		    other->since >= function.since) {
			other->program = function.program;
			return;
		}
		/* A load is dated before it is verified, when the address may still be taken. */
		function.since = MAX(function.since, other->last_alive);
	}
	g_array_append_val(tracker->functions, function);
}

static bool list_new_programs(struct bpf_tracker *tracker, GError **error)
{
	GError *failure = NULL;

	if (tracker->listed_in_this_step)
		return true;
	tracker->listed_in_this_step = true;
	for (uint32_t id; (id = bpf_program_after(tracker->newest_program, &failure));) {
		tracker->newest_program = id;
		if (!ask_program(tracker, id, false, add_listed, error))
			return false;
	}
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

void bpf_tracker_step(struct bpf_tracker *tracker)
{
	uint64_t now = clock_read(tracker->clock);

	tracker->listed_in_this_step = false;
	intmap_deinit(&tracker->settled);
	for (guint i = 0; i < tracker->functions->len; i++) {
		struct function *function = function_at(tracker, i);

		if (!function->reported || !function->program || function->gone)
			continue;
		function->gone = !bpf_program_is_loaded(function->program);
		if (function->gone)
			report_end(tracker, function->address, now);
		else
			function->last_alive = now;
	}
}

void bpf_tracker_see(struct bpf_tracker *tracker, const struct perf_record *record)
{
	struct ksymbol_record news;

	if (record->type != PERF_RECORD_KSYMBOL || !ksymbol_record_parse(record, &news) ||
	    !news.is_bpf)
		return;

	struct function function = { news.address, news.size, 0, record->time, record->time };

	if (tracker->reporting == BPF_REPORT_ANNOUNCED) {
		if (news.removed)
			report_end(tracker, news.address, record->time);
		else
			report_name(tracker, &function, news.name);
		return;
	}
	intmap_deinit(&tracker->settled);
	for (guint i = tracker->functions->len; i-- > 0;) {
		const struct function *other = function_at(tracker, i);

		/* The list is newer than the records, so it may have a later function here. */
		if (!overlaps(other, news.address, news.size) || other->since > record->time)
			continue;
		if (!news.removed && !other->announced_name && !other->reported &&
		    other->address == news.address && bpf_program_is_loaded(other->program))
			function.program = other->program;
		if (other->reported)
			report_end(tracker, other->address, record->time);
		g_array_remove_index(tracker->functions, i);
	}
	if (!news.removed) {
		function.announced_name = g_strdup(news.name);
		g_array_append_val(tracker->functions, function);
	}
}

static struct function *latest_at(const struct bpf_tracker *tracker, uint64_t address,
				  uint64_t time, bool *replaced_later)
{
	struct function *latest = NULL;

	for (guint i = 0; i < tracker->functions->len; i++) {
		struct function *function = function_at(tracker, i);

		if (!overlaps(function, address, 1))
			continue;
		*replaced_later |= function->since > time;
		if (function->since <= time && (!latest || function->since >= latest->since))
			latest = function;
	}
	return latest;
}

void bpf_tracker_report_at(struct bpf_tracker *tracker, uint64_t address, uint64_t time)
{
	bool replaced_later = false;

	if (intmap_get(&tracker->settled, address))
		return;
	list_new_programs(tracker, NULL);

	struct function *function = latest_at(tracker, address, time, &replaced_later);

	if (function && !function->reported)
		report_function(tracker, function);
	if (!replaced_later)
		intmap_claim(&tracker->settled, address)->value = true;
}

bool bpf_tracker_report_all(struct bpf_tracker *tracker, GError **error)
{
	if (!list_new_programs(tracker, error))
		return false;
	for (guint i = tracker->functions->len; i-- > 0;) {
		if (function_at(tracker, i)->gone)
			g_array_remove_index(tracker->functions, i);
	}
	for (guint i = 0; i < tracker->functions->len; i++) {
		struct function *function = function_at(tracker, i);

		if (!function->reported)
			report_function(tracker, function);
		/* Its program was unloaded just after it was listed. */
		function->gone = !function->reported;
	}
	return true;
}
