#include "runtime/dotnet/methods.h"

#include "base/arena.h"
#include "base/compare.h"
#include "base/files.h"
#include "runtime/dotnet/symbol.h"

#define FLAG_JITTED 0x08
#define FLAG_HELPER 0x10
#define TIER_SHIFT 7
#define STUB_PAGE_SIZE 4096

/* It stays on record after an unload, until other code takes its place. */
struct body {
	uint64_t address;
	uint64_t id; /* 0 once it is unloaded, and for stubs */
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

	g_autofree char *function = NULL;
	g_autofree char *symbol = dotnet_symbol_compose(event->type, event->name, event->signature,
							pending.tier, &function);

	pending.symbol = arena_string(&methods->strings, symbol);
	pending.function = arena_string(&methods->strings, function);
	g_array_append_val(methods->pending, pending);
}

static struct body *body_of(GTreeNode *node)
{
	return node ? g_tree_node_key(node) : NULL;
}

/* The last body that starts at or before an address. */
static struct body *body_before(const struct dotnet_methods *methods, uint64_t address)
{
	GTreeNode *next = g_tree_upper_bound(methods->bodies, &(struct body){ address });

	return body_of(next ? g_tree_node_previous(next) : g_tree_node_last(methods->bodies));
}

static void remember(struct dotnet_methods *methods, const struct body *body)
{
	struct body *copy = g_memdup2(body, sizeof(*body));
	struct body *old;

	while ((old = body_before(methods, body->address + body->size - 1)) &&
	       old->address + old->size > body->address)
		g_tree_remove(methods->bodies, old);
	g_tree_insert(methods->bodies, copy, copy);
}

static void report_one(struct dotnet_methods *methods, const struct pending *event,
		       const struct sighting_sink *sink)
{
	const struct body *body = &event->body;
	struct body *old = g_tree_lookup(methods->bodies, body);
	bool known = old && old->id == body->id && old->size == body->size;

	if (event->kind == METHOD_UNLOADED) {
		if (known)
			old->id = 0;
		sink->vanished(sink->context, body->address, event->time);
		return;
	}
	if (known)
		return;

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

	remember(methods, body);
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

bool dotnet_methods_cover(const struct dotnet_methods *methods, uint64_t address)
{
	const struct body *body = body_before(methods, address);

	return body && address - body->address < body->size;
}

void dotnet_methods_report_stub(struct dotnet_methods *methods, uint64_t address, uint64_t time,
				const struct sighting_sink *sink)
{
	const struct body *before = body_before(methods, address);
	const struct body *after =
		body_of(g_tree_upper_bound(methods->bodies, &(struct body){ address }));
	uint64_t page = address - address % STUB_PAGE_SIZE;
	uint64_t start = MAX(page, before ? before->address + before->size : 0);
	uint64_t end = MIN(page + STUB_PAGE_SIZE, after ? after->address : UINT64_MAX);

	if (start > address || end <= address)
		return;
	remember(methods, &(struct body){ .address = start, .size = (uint32_t)(end - start) });
	sink->appeared(sink->context, &(struct sighting){
					      .address = start,
					      .size = (uint32_t)(end - start),
					      .origin = ORIGIN_DOTNET,
					      .tier = TIER_STUB,
					      .seen = time,
					      .symbol = "[.NET stubs]",
				      });
}

bool dotnet_methods_read_file(struct dotnet_methods *methods, struct nettrace *trace, int fd,
			      uint64_t *offset, const struct budget *budget, GError **error)
{
	uint8_t piece[1 << 15];
	ssize_t size;

	while ((size = read_at(fd, piece, sizeof(piece), *offset)) > 0) {
		*offset += (uint64_t)size;
		if (!nettrace_feed(trace, piece, (size_t)size, dotnet_methods_take, methods, error))
			return false;
		if (nettrace_ended(trace) || budget_is_spent(budget))
			return true;
	}
	return size == 0 || fail_errno(error, "cannot read the trace");
}
