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

/* A method's event is parsed as it is read, so that the reader's budget covers that work. */
struct pending {
	struct trace_event event;
	struct method_event method;
	const char *symbol; /* NULL for any other event, which has a copy of its payload */
	const char *function;
};

struct dotnet_methods {
	GTree *bodies; /* of struct body, as key and as value */
	GArray *pending;
	struct arena arena; /* of the pending events */
	struct compilations *compilations;
};

static int compare_bodies(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return compare_u64(((const struct body *)a)->address, ((const struct body *)b)->address);
}

struct dotnet_methods *dotnet_methods_create(struct compilations *compilations)
{
	struct dotnet_methods *methods = g_new0(struct dotnet_methods, 1);

	methods->bodies = g_tree_new_full(compare_bodies, NULL, g_free, NULL);
	methods->pending = g_array_new(FALSE, FALSE, sizeof(struct pending));
	methods->compilations = compilations;
	return methods;
}

void dotnet_methods_destroy(struct dotnet_methods *methods)
{
	g_tree_destroy(methods->bodies);
	g_array_unref(methods->pending);
	arena_deinit(&methods->arena);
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

static bool parse_method(struct dotnet_methods *methods, struct pending *pending,
			 struct cursor payload)
{
	struct method_names names;
	bool is_sound = method_event_parse(payload, &pending->method, &names);
	g_autofree char *function = NULL;
	g_autofree char *symbol =
		dotnet_symbol_compose(names.type, names.name, names.signature,
				      tier_of_flags(pending->method.flags), &function);

	pending->symbol = arena_string(&methods->arena, symbol);
	pending->function = arena_string(&methods->arena, function);
	g_free(names.type);
	g_free(names.name);
	g_free(names.signature);
	return is_sound;
}

void dotnet_methods_take(void *context, const struct trace_event *event)
{
	struct dotnet_methods *methods = context;
	struct pending pending = { { event->kind, event->time } };
	size_t size = cursor_remaining(&event->payload);

	if (event->kind == EVENT_METHOD_LOADED || event->kind == EVENT_METHOD_UNLOADED ||
	    event->kind == EVENT_METHOD_LISTED) {
		if (parse_method(methods, &pending, event->payload))
			g_array_append_val(methods->pending, pending);
	} else if (methods->compilations) {
		pending.event.payload =
			cursor_over(arena_copy(&methods->arena, event->payload.at, size), size);
		g_array_append_val(methods->pending, pending);
	}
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
	       old->address + old->size > body->address) {
		if (methods->compilations)
			compilations_remove(methods->compilations, old->address);
		g_tree_remove(methods->bodies, old);
	}
	g_tree_insert(methods->bodies, copy, copy);
}

static void report_body(struct dotnet_methods *methods, const struct pending *pending,
			const struct sighting_sink *sink)
{
	const struct trace_event *event = &pending->event;
	const struct method_event *method = &pending->method;
	struct sighting sighting = {
		.address = method->address,
		.size = method->size,
		.origin = ORIGIN_DOTNET,
		.tier = tier_of_flags(method->flags),
		.absent = event->kind == EVENT_METHOD_LOADED ? event->time : 0,
		.seen = event->time,
		.symbol = pending->symbol,
		.details = &(struct code_details){ .function = pending->function },
	};

	remember(methods, &(struct body){ method->address, method->id, method->size });
	sink->appeared(sink->context, &sighting);
	if (methods->compilations && method->flags & FLAG_JITTED)
		compilations_add(methods->compilations, &sighting, method);
}

static void report_method(struct dotnet_methods *methods, const struct pending *pending,
			  const struct sighting_sink *sink)
{
	const struct trace_event *event = &pending->event;
	const struct method_event *method = &pending->method;
	struct body *old = g_tree_lookup(methods->bodies, &(struct body){ method->address });
	bool known = old && old->id == method->id && old->size == method->size;

	if (event->kind == EVENT_METHOD_UNLOADED) {
		if (known)
			old->id = 0;
		if (methods->compilations)
			compilations_remove(methods->compilations, method->address);
		sink->vanished(sink->context, method->address, event->time);
		return;
	}
	if (!known)
		report_body(methods, pending, sink);
	if (methods->compilations && event->kind == EVENT_METHOD_LISTED)
		compilations_listed(methods->compilations, method);
}

static int compare_times(const void *a, const void *b)
{
	return compare_u64(((const struct pending *)a)->event.time,
			   ((const struct pending *)b)->event.time);
}

void dotnet_methods_report(struct dotnet_methods *methods, const struct sighting_sink *sink)
{
	if (!methods->pending->len)
		return;
	g_array_sort(methods->pending, compare_times);
	for (guint i = 0; i < methods->pending->len; i++) {
		const struct pending *pending = &g_array_index(methods->pending, struct pending, i);

		if (pending->symbol)
			report_method(methods, pending, sink);
		else
			compilations_take(methods->compilations, &pending->event);
	}
	g_array_set_size(methods->pending, 0);
	arena_deinit(&methods->arena);
	methods->arena = (struct arena){ 0 };
}

void dotnet_methods_sampled(struct dotnet_methods *methods, uint64_t address)
{
	bool is_held = dotnet_methods_cover(methods, address);

	if (methods->compilations)
		compilations_sampled(methods->compilations, address,
				     is_held ? body_before(methods, address)->address : 0);
}

bool dotnet_methods_are_near(const struct dotnet_methods *methods, uint64_t address,
			     uint64_t distance)
{
	GTreeNode *node = g_tree_lower_bound(methods->bodies,
					     &(struct body){ address - MIN(address, distance) });

	for (; node && body_of(node)->address < address + distance; node = g_tree_node_next(node)) {
		if (body_of(node)->id)
			return true;
	}
	return false;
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
