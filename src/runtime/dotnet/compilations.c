#include "runtime/dotnet/compilations.h"

#include "base/intmap.h"
#include "base/pack.h"
#include "runtime/dotnet/lines.h"

enum {
	/*
	 * Samples come before the events of their code, and are remembered in blocks of this size.
	 */
	SAMPLED_BLOCK = 64,
	MOST_SAMPLED_BLOCKS = 1 << 20,
	MOST_BLOCKS_CHECKED = 1 << 10,
	MOST_RETRIES = 3,
	MOST_MAP_BYTES = 256 << 20, /* for one process */
};

#define LAST_CHUNK UINT32_C(0x80000000)

struct compilation {
	struct sighting sighting; /* it owns the symbol */
	struct definition definition;
	uint64_t id;
	uint64_t version;
	GByteArray *il_map; /* or NULL */
	GByteArray *rich;   /* or NULL */
	uint32_t next_chunk;
	uint8_t retries;
	bool is_sampled;
	bool is_queued; /* in `due` or `waiting` */
};

struct compilations {
	struct line_sources sources;
	struct intmap by_address; /* owns them */
	struct intmap by_version;
	struct intmap sampled_blocks;
	size_t map_bytes;

	/* The IL map of the body that a rundown lists next. */
	uint64_t listed_key;
	GByteArray *listed_map;

	/* The addresses of bodies whose lines are to be reported now, or after more events. */
	GArray *due;
	GArray *waiting;
	bool has_news;
};

struct compilations *compilations_create(const struct jit_target *target)
{
	struct compilations *compilations = g_new0(struct compilations, 1);
	struct modules *modules = modules_create(target->handle, target->notices);

	compilations->sources =
		(struct line_sources){ modules, inlinees_create(modules), target->reader };
	compilations->listed_map = g_byte_array_new();
	compilations->due = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	compilations->waiting = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	return compilations;
}

static void drop_map(struct compilations *compilations, GByteArray **map)
{
	compilations->map_bytes -= *map ? (*map)->len : 0;
	g_clear_pointer(map, g_byte_array_unref);
}

static void compilation_destroy(struct compilations *compilations, struct compilation *compilation)
{
	drop_map(compilations, &compilation->il_map);
	drop_map(compilations, &compilation->rich);
	g_free((char *)compilation->sighting.symbol);
	g_free(compilation);
}

void compilations_destroy(struct compilations *compilations)
{
	for (struct intmap_slot *slot = NULL;
	     (slot = intmap_next(&compilations->by_address, slot));)
		compilation_destroy(compilations, slot->pointer);
	intmap_deinit(&compilations->by_address);
	intmap_deinit(&compilations->by_version);
	intmap_deinit(&compilations->sampled_blocks);
	inlinees_destroy(compilations->sources.inlinees);
	modules_destroy(compilations->sources.modules);
	g_byte_array_unref(compilations->listed_map);
	g_array_unref(compilations->due);
	g_array_unref(compilations->waiting);
	g_free(compilations);
}

void compilations_set_bundle(struct compilations *compilations, struct bundle *bundle,
			     const char *path)
{
	modules_set_bundle(compilations->sources.modules, bundle, path);
}

static uint64_t version_key(uint64_t id, uint64_t version)
{
	return hash_u64(id) + version;
}

static void queue_if_sampled(struct compilations *compilations, struct compilation *compilation)
{
	if (!compilation->is_sampled || compilation->is_queued)
		return;
	compilation->is_queued = true;
	g_array_append_val(compilations->due, compilation->sighting.address);
}

static void extend_map(struct compilations *compilations, struct compilation *compilation,
		       GByteArray **map, struct cursor bytes)
{
	if (compilations->map_bytes > MOST_MAP_BYTES)
		return;
	*map = *map ?: g_byte_array_new();
	pack_bytes(*map, bytes.at, cursor_remaining(&bytes));
	compilations->map_bytes += cursor_remaining(&bytes);
	queue_if_sampled(compilations, compilation);
}

static bool was_sampled(const struct compilations *compilations, const struct sighting *body)
{
	uint64_t first = body->address / SAMPLED_BLOCK;
	uint64_t last = (body->address + body->size - 1) / SAMPLED_BLOCK;

	for (uint64_t block = first; block <= last; block++) {
		if (block - first == MOST_BLOCKS_CHECKED ||
		    intmap_get(&compilations->sampled_blocks, block))
			return compilations->sampled_blocks.count;
	}
	return false;
}

void compilations_add(struct compilations *compilations, const struct sighting *sighting,
		      const struct method_event *method)
{
	struct compilation *compilation = g_new(struct compilation, 1);

	*compilation = (struct compilation){
		.sighting = *sighting,
		.definition = { method->module, method->token },
		.id = method->id,
		.version = method->version,
		.is_sampled = was_sampled(compilations, sighting),
	};
	compilation->sighting.symbol = g_strdup(sighting->symbol);
	compilation->sighting.details = NULL;
	/* On another clock, the same time may come out a little earlier than the first report's. */
	compilation->sighting.seen += MILLISECOND;
	compilations_remove(compilations, sighting->address);
	intmap_claim(&compilations->by_address, sighting->address)->pointer = compilation;
	intmap_claim(&compilations->by_version, version_key(method->id, method->version))->pointer =
		compilation;
	queue_if_sampled(compilations, compilation);
}

void compilations_remove(struct compilations *compilations, uint64_t address)
{
	struct compilation *compilation = intmap_pointer(&compilations->by_address, address);

	if (!compilation)
		return;

	uint64_t key = version_key(compilation->id, compilation->version);

	if (intmap_pointer(&compilations->by_version, key) == compilation)
		intmap_remove(&compilations->by_version, key);
	intmap_remove(&compilations->by_address, address);
	compilation_destroy(compilations, compilation);
}

void compilations_listed(struct compilations *compilations, const struct method_event *method)
{
	struct compilation *compilation =
		intmap_pointer(&compilations->by_address, method->address);
	const GByteArray *map = compilations->listed_map;

	if (compilation && !compilation->il_map &&
	    compilations->listed_key == version_key(method->id, method->version))
		extend_map(compilations, compilation, &compilation->il_map,
			   cursor_over(map->data, map->len));
	compilations->listed_key = 0;
}

static uint64_t take_version_key(struct cursor *payload)
{
	uint64_t id = cursor_u64(payload);

	return version_key(id, cursor_u64(payload));
}

static void take_il_map(struct compilations *compilations, const struct trace_event *event)
{
	struct cursor payload = event->payload;
	uint64_t key = take_version_key(&payload);
	struct compilation *compilation = intmap_pointer(&compilations->by_version, key);

	cursor_u8(&payload); /* the part of the body, of which there is only one */
	if (event->kind == EVENT_IL_MAP_LISTED) {
		compilations->listed_key = key;
		pack_bytes(g_byte_array_set_size(compilations->listed_map, 0), payload.at,
			   cursor_remaining(&payload));
	} else if (compilation && !compilation->il_map) {
		extend_map(compilations, compilation, &compilation->il_map, payload);
	}
}

/* Until the last chunk has come, the size does not fit the counts, and the whole is ignored. */
static void take_inlining(struct compilations *compilations, struct cursor payload)
{
	cursor_u16(&payload);

	struct compilation *compilation =
		intmap_pointer(&compilations->by_version, take_version_key(&payload));

	cursor_u64(&payload); /* the version of its IL */

	uint32_t number = cursor_u32(&payload) & ~LAST_CHUNK;
	struct cursor chunk = cursor_slice(&payload, cursor_u32(&payload));

	if (compilation && number == compilation->next_chunk) {
		compilation->next_chunk++;
		extend_map(compilations, compilation, &compilation->rich, chunk);
	}
}

void compilations_take(struct compilations *compilations, const struct trace_event *event)
{
	compilations->has_news = true;
	if (event->kind == EVENT_IL_MAP || event->kind == EVENT_IL_MAP_LISTED)
		take_il_map(compilations, event);
	else if (event->kind == EVENT_INLINING)
		take_inlining(compilations, event->payload);
	else if (event->kind == EVENT_MODULE)
		modules_add(compilations->sources.modules, event->payload);
	else if (event->kind == EVENT_TYPES)
		inlinees_add_types(compilations->sources.inlinees, event->payload);
	else if (event->kind == EVENT_METHOD_DETAILS)
		inlinees_add_method(compilations->sources.inlinees, event->payload);
}

void compilations_sampled(struct compilations *compilations, uint64_t address, uint64_t body)
{
	struct compilation *compilation = intmap_pointer(&compilations->by_address, body);

	if (compilations->sampled_blocks.count == MOST_SAMPLED_BLOCKS)
		intmap_deinit(&compilations->sampled_blocks);
	intmap_claim(&compilations->sampled_blocks, address / SAMPLED_BLOCK)->value = true;
	if (compilation && !compilation->is_sampled) {
		compilation->is_sampled = true;
		queue_if_sampled(compilations, compilation);
	}
}

static struct cursor cursor_over_map(const GByteArray *map)
{
	return map ? cursor_over(map->data, map->len) : cursor_over(NULL, 0);
}

static bool knows_inlinees(const struct compilations *compilations, const struct code_map *map)
{
	struct definition definition;

	for (guint node = 1; node < map->nodes->len; node++) {
		if (!inlinees_find(compilations->sources.inlinees, code_map_node(map, node)->method,
				   &definition) ||
		    !modules_know(compilations->sources.modules, definition.module))
			return false;
	}
	return true;
}

/* Gives false where the body has to wait. */
static bool report_one(struct compilations *compilations, const struct compilation *compilation,
		       const struct sighting_sink *sink, bool at_once)
{
	struct code_map map;

	if (!at_once && compilation->definition.token &&
	    !modules_know(compilations->sources.modules, compilation->definition.module))
		return false;
	code_map_init(&map, cursor_over_map(compilation->il_map),
		      cursor_over_map(compilation->rich), compilation->sighting.size);

	bool is_ready = at_once || knows_inlinees(compilations, &map);

	if (is_ready)
		lines_report(&compilations->sources, compilation->sighting, compilation->definition,
			     &map, sink);
	code_map_deinit(&map);
	return is_ready;
}

bool compilations_report(struct compilations *compilations, const struct jit_poll *poll,
			 bool at_once)
{
	GArray *due = compilations->due, *waiting = compilations->waiting;
	guint done = 0;

	if (compilations->has_news || at_once) {
		g_array_append_vals(due, waiting->data, waiting->len);
		g_array_set_size(waiting, 0);
		compilations->has_news = false;
	}
	for (; done < due->len && !(done && budget_is_spent(poll->budget)); done++) {
		uint64_t address = g_array_index(due, uint64_t, done);
		struct compilation *compilation =
			intmap_pointer(&compilations->by_address, address);

		if (!compilation || !compilation->is_queued)
			continue;
		compilation->is_queued =
			!report_one(compilations, compilation, poll->sink, at_once);
		if (compilation->is_queued) {
			g_array_append_val(waiting, address);
		} else if (remote_is_cut_off(compilations->sources.reader) &&
			   compilation->retries < MOST_RETRIES) {
			/* The files that took the turn's time stay loaded, so the next gets
			 * further. */
			compilation->retries++;
			queue_if_sampled(compilations, compilation);
		}
	}
	if (done)
		g_array_remove_range(due, 0, done);
	return !due->len;
}
