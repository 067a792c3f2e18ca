#include "kernel/event_names.h"

#include <string.h>

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

static const struct named_event plain_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
	{ "dummy", NULL, SOFTWARE(DUMMY) },
	{ "bpf-output", NULL, SOFTWARE(BPF_OUTPUT) },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES) },
	{ "duration_time", NULL, SOFTWARE(DUMMY), TOOL_DURATION },
	{ "user_time", NULL, SOFTWARE(DUMMY), TOOL_USER_TIME },
	{ "system_time", NULL, SOFTWARE(DUMMY), TOOL_SYSTEM_TIME },
};

enum {
	LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
	STORES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
	PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
	SPELLINGS = 7,
};

/* In the order of the kernel's numbers. The first spelling is the one that is shown. */
static const struct {
	const char *spellings[SPELLINGS];
	unsigned operations;
} caches[] = {
	{ { "L1-dcache", "l1-d", "l1d", "L1-data" }, LOADS | STORES | PREFETCHES },
	{ { "L1-icache", "l1-i", "l1i", "L1-instruction" }, LOADS | PREFETCHES },
	{ { "LLC", "L2" }, LOADS | STORES | PREFETCHES },
	{ { "dTLB", "d-tlb", "Data-TLB" }, LOADS | STORES | PREFETCHES },
	{ { "iTLB", "i-tlb", "Instruction-TLB" }, LOADS },
	{ { "branch", "bpu", "btb", "bpc" }, LOADS },
	{ { "node" }, LOADS | STORES | PREFETCHES },
};

/* The singular, the plural, then others. */
static const char *const operations[][SPELLINGS] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};

static const char *const results[][SPELLINGS] = {
	{ "refs", "Reference", "ops", "access" },
	{ "misses", "miss" },
};

static struct named_event cache_event(unsigned cache, unsigned operation, unsigned missed)
{
	struct named_event event = {
		.type = PERF_TYPE_HW_CACHE,
		.config = cache | operation << 8 | missed << 16,
	};

	g_snprintf(event.name, sizeof(event.name), "%s-%s%s", caches[cache].spellings[0],
		   operations[operation][!missed], missed ? "-misses" : "");
	return event;
}

GArray *named_events(void)
{
	GArray *events = g_array_new(FALSE, FALSE, sizeof(struct named_event));

	g_array_append_vals(events, plain_events, G_N_ELEMENTS(plain_events));
	for (unsigned cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
		for (unsigned operation = 0; operation < G_N_ELEMENTS(operations); operation++) {
			const struct named_event pair[] = { cache_event(cache, operation, 0),
							    cache_event(cache, operation, 1) };

			if (caches[cache].operations & 1U << operation)
				g_array_append_vals(events, pair, G_N_ELEMENTS(pair));
		}
	}
	return events;
}

/* Takes one of the spellings, and the dash after it, off the front of `*text`. */
static bool take_word(const char **text, const char *const *spellings)
{
	for (; *spellings; spellings++) {
		size_t length = strlen(*spellings);

		if (g_ascii_strncasecmp(*text, *spellings, length) != 0)
			continue;

		const char *rest = *text + length;

		if (!*rest || (rest[0] == '-' && rest[1])) {
			*text = rest + (*rest == '-');
			return true;
		}
	}
	return false;
}

/* The row whose word was taken; 0 where the word is left out. */
static unsigned take_choice(const char **text, const char *const rows[][SPELLINGS], unsigned count)
{
	for (unsigned row = 0; row < count; row++) {
		if (take_word(text, rows[row]))
			return row;
	}
	return 0;
}

static bool find_cache_event(const char *name, struct named_event *found)
{
	for (unsigned cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
		if (!take_word(&name, caches[cache].spellings))
			continue;

		unsigned operation = take_choice(&name, operations, G_N_ELEMENTS(operations));

		*found = cache_event(cache, operation,
				     take_choice(&name, results, G_N_ELEMENTS(results)));
		return !*name && caches[cache].operations & 1U << operation;
	}
	return false;
}

bool named_event_find(const char *name, struct named_event *found)
{
	for (size_t i = 0; i < G_N_ELEMENTS(plain_events); i++) {
		*found = plain_events[i];
		if (strcmp(found->name, name) == 0 || g_strcmp0(found->alias, name) == 0)
			return true;
	}
	return find_cache_event(name, found);
}
