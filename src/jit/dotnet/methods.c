#include "jit/dotnet/methods.h"

#include "base/arena.h"
#include "base/compare.h"
#include "base/files.h"
#include "jit/names.h"

#define FLAG_JITTED 0x08
#define FLAG_HELPER 0x10
#define TIER_SHIFT 7

struct body {
	uint64_t address;
	uint64_t id;
	uint32_t size;
};

struct pending {
	struct body body;
	enum method_event_kind kind;
	enum code_tier tier;
	uint64_t time;
	const char *symbol;
	const char *function;
};

struct dotnet_methods {
	GTree *bodies; /* of struct body, as key and as value */
	GArray *pending;
	struct arena strings;
};

static int compare_bodies(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return compare_u64(((const struct body *)a)->address, ((const struct body *)b)->address);
}

struct dotnet_methods *dotnet_methods_create(void)
{
	struct dotnet_methods *methods = g_new0(struct dotnet_methods, 1);

	methods->bodies = g_tree_new_full(compare_bodies, NULL, g_free, NULL);
	methods->pending = g_array_new(FALSE, FALSE, sizeof(struct pending));
	return methods;
}

void dotnet_methods_destroy(struct dotnet_methods *methods)
{
	g_tree_destroy(methods->bodies);
	g_array_unref(methods->pending);
	arena_deinit(&methods->strings);
	g_free(methods);
}

static enum code_tier tier_of_flags(uint32_t flags)
{
	static const enum code_tier tiers[] = {
		TIER_UNKNOWN, TIER_MINOPTS, TIER_FULLOPTS,	 TIER_0,
		TIER_1,	      TIER_1_OSR,   TIER_0_INSTRUMENTED, TIER_1_INSTRUMENTED,
	};

	if (flags & FLAG_HELPER)
		return TIER_STUB;
	return flags & FLAG_JITTED ? tiers[flags >> TIER_SHIFT & 7] : TIER_PREJITTED;
}

/* The symbol is the one in the runtime's perf map, less the assembly. */
static void compose_names(struct pending *pending, const struct method_event *event,
			  struct arena *strings)
{
	const char *gap = strstr(event->signature, "  (");

	if (!gap) {
		pending->symbol = pending->function = arena_string(strings, event->name);
		return;
	}

	const char *label = dotnet_tier_label(pending->tier);
	g_autofree char *function = g_strconcat(event->type, ".", event->name, gap + 2, NULL);
	g_autofree char *symbol = g_strdup_printf(
		"%.*s %s::%s%s%s%s%s", (int)(gap - event->signature), event->signature, event->type,
		event->name, gap + 2, label ? "[" : "", label ? label : "", label ? "]" : "");

	pending->symbol = arena_string(strings, symbol);
	pending->function = arena_string(strings, function);
}

static bool is_known(const struct dotnet_methods *methods, const struct body *body)
{
	const struct body *known = g_tree_lookup(methods->bodies, body);

	return known && known->id == body->id && known->size == body->size;
}

void dotnet_methods_take(void *context, const struct method_event *event)
{
	struct dotnet_methods *methods = context;
	struct pending pending = {
		.body = { event->address, event->id, event->size },
		.kind = event->kind,
		.tier = tier_of_flags(event->flags),
		.time = event->time,
	};

	if (!event->size || event->address > UINT64_MAX - event->size)
		return;
	if (event->kind != METHOD_UNLOADED)
		compose_names(&pending, event, &methods->strings);
	g_array_append_val(methods->pending, pending);
}

static void report_one(struct dotnet_methods *methods, const struct pending *event,
		       const struct sighting_sink *sink)
{
	bool known = is_known(methods, &event->body);

	if (event->kind == METHOD_UNLOADED) {
		if (known)
			g_tree_remove(methods->bodies, &event->body);
		sink->vanished(sink->context, event->body.address, event->time);
		return;
	}
	if (known)
		return;

	struct body *body = g_memdup2(&event->body, sizeof(*body));
	struct sighting sighting = {
		.address = body->address,
		.size = body->size,
		.origin = ORIGIN_DOTNET,
		.tier = event->tier,
		.absent = event->kind == METHOD_LOADED ? event->time : 0,
		.seen = event->time,
		.symbol = event->symbol,
		.details = &(struct code_details){ .function = event->function },
	};

	g_tree_replace(methods->bodies, body, body);
	sink->appeared(sink->context, &sighting);
}

static int compare_times(const void *a, const void *b)
{
	return compare_u64(((const struct pending *)a)->time, ((const struct pending *)b)->time);
}

void dotnet_methods_report(struct dotnet_methods *methods, const struct sighting_sink *sink)
{
	if (!methods->pending->len)
		return;
	g_array_sort(methods->pending, compare_times);
	for (guint i = 0; i < methods->pending->len; i++)
		report_one(methods, &g_array_index(methods->pending, struct pending, i), sink);
	g_array_set_size(methods->pending, 0);
	arena_deinit(&methods->strings);
	methods->strings = (struct arena){ 0 };
}

static int locate(const void *key, const void *wanted)
{
	const struct body *body = key;
	uint64_t address = *(const uint64_t *)wanted;

	return address < body->address ? -1 : address - body->address >= body->size;
}

bool dotnet_methods_cover(const struct dotnet_methods *methods, uint64_t address)
{
	return g_tree_search(methods->bodies, locate, &address) != NULL;
}

bool dotnet_trace_read(int fd, const struct sighting_sink *sink, uint32_t *pid, GError **error)
{
	scoped(nettrace) trace = nettrace_create();
	scoped(dotnet_methods) methods = dotnet_methods_create();
	uint8_t piece[1 << 16];
	uint64_t offset = 0;
	ssize_t size;

	while ((size = read_at(fd, piece, sizeof(piece), offset)) > 0 &&
	       nettrace_feed(trace, piece, (size_t)size, dotnet_methods_take, methods, error))
		offset += (uint64_t)size;
	if (size < 0)
		error_set_errno(error, "cannot read the trace");
	*pid = nettrace_pid(trace);
	dotnet_methods_report(methods, sink);
	return size == 0;
}
