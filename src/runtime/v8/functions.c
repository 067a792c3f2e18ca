#include "runtime/v8/functions.h"

#include <errno.h>
#include <inttypes.h>

/* A source that cannot be read for this long is not just being moved by the collector. */
#define PATIENCE (100 * MILLISECOND)

enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_FIRST_LINE = 24,
	SCRIPT_FIRST_COLUMN = 32,
	SCRIPT_ID = 64,
	DEBUG_INFO_SCRIPT = 24,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_REST = 32,
	/* From this many on, the names of a scope's variables are in one hash table. */
	MOST_LISTED_LOCALS = 75,

	MOST_SCRIPTS = 1 << 14,
	MOST_BYTES = 64 << 20, /* of all of them */
};

static void script_clear(struct v8_script *script)
{
	v8_source_deinit(&script->source);
	g_free(script->name);
	g_free(script->file);
}

void script_cache_deinit(struct script_cache *cache)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&cache->scripts, slot));) {
		script_clear(slot->pointer);
		g_free(slot->pointer);
	}
	intmap_deinit(&cache->scripts);
	g_clear_pointer(&cache->process, process_handle_destroy);
	cache->bytes = 0;
}

void script_cache_tidy(struct script_cache *cache)
{
	if (cache->scripts.count > MOST_SCRIPTS || cache->bytes > MOST_BYTES)
		script_cache_deinit(cache);
}

/* Before V8 12, a function that is being debugged keeps its script one step further away. */
static uint64_t script_of(struct v8_heap *heap, uint64_t function)
{
	uint64_t script = heap_field(heap, function, heap->layout.release->function_script);

	if (heap_type(heap, &script) == heap->layout.types.debug_info)
		script = heap_field(heap, script, DEBUG_INFO_SCRIPT);
	return heap_expect(heap, script, heap->layout.types.script);
}

bool function_key_read(struct v8_heap *heap, uint64_t function, struct function_key *key)
{
	uint64_t script = script_of(heap, function);

	key->script = heap_smi(heap, script, SCRIPT_ID);
	key->literal = (int32_t)heap_u32(heap, function, heap->layout.release->function_literal);
	return script;
}

/* A module may be imported with a query, which is no part of its path. */
static char *file_of(const char *name)
{
	if (!g_str_has_prefix(name, "file://"))
		return g_strdup(*name ? name : "<anonymous>");

	const char *path = name + strlen("file://");

	return g_uri_unescape_segment(path, path + strcspn(path, "?#"), NULL) ?: g_strdup(path);
}

/* `vm` takes any name for a script, so a path may lead nowhere. */
static bool lacks_file(const struct v8_heap *heap, struct script_cache *cache, const char *file)
{
	if (file[0] != '/')
		return true;
	if (!cache->process)
		cache->process = process_handle_create(remote_pid(heap->reader), NULL);
	if (!cache->process)
		return false;

	scoped_fd fd = process_handle_resolve(cache->process, file);

	return fd < 0 && errno == ENOENT;
}

/* Without its source, all functions of a script would have names without lines for good. */
static void read_script(struct v8_script *script, struct v8_heap *heap, struct script_cache *cache,
			uint64_t address)
{
	uint64_t source = heap_field(heap, address, SCRIPT_SOURCE);
	uint32_t type = heap_type(heap, &source);
	bool has_source = type == NO_TYPE || is_string_type(type);

	script_clear(script);
	script->first_try = script->first_try ?: clock_now();
	script->name = heap_text(heap, heap_field(heap, address, SCRIPT_NAME)) ?: g_strdup("");
	script->file = file_of(script->name);
	script->first_line = heap_smi(heap, address, SCRIPT_FIRST_LINE);
	script->first_column = heap_smi(heap, address, SCRIPT_FIRST_COLUMN);
	v8_source_read(&script->source, heap, source,
		       !cache->is_brief && lacks_file(heap, cache, script->file));
	script->is_settled =
		!remote_is_cut_off(heap->reader) && (script->source.line_ends || !has_source ||
						     clock_now() - script->first_try > PATIENCE);
	if (script->source.line_ends)
		cache->bytes += script->source.line_ends->len * sizeof(uint32_t);
	if (script->source.units)
		cache->bytes += script->source.length * sizeof(uint16_t);
}

/* Each isolate numbers its scripts from 1, but then two of them are not at one address. */
static const struct v8_script *find_script(struct v8_heap *heap, struct script_cache *cache,
					   uint64_t address)
{
	uint64_t key = hash_u64(address) ^ (uint32_t)heap_smi(heap, address, SCRIPT_ID);
	struct intmap_slot *slot = intmap_claim(&cache->scripts, key);
	struct v8_script *script = slot->pointer = slot->pointer ?: g_new0(struct v8_script, 1);

	if (!script->is_settled)
		read_script(script, heap, cache, address);
	return script->is_settled ? script : NULL;
}

int64_t script_line(const struct v8_script *script, uint32_t offset, int64_t *column)
{
	if (!script->source.line_ends)
		return 0;

	uint32_t start, index = v8_source_line(&script->source, offset, &start);

	if (column)
		*column = (int64_t)offset - start + 1 + (index ? 0 : script->first_column);
	return (int64_t)index + 1 + script->first_line;
}

/*
 * After its variables, a function's ScopeInfo has the function's name, one number, and the name
 * that V8 has inferred for it. The offsets of its start and end come before all that, or after it.
 */
static bool read_scope(struct v8_heap *heap, uint64_t scope, struct v8_function *result)
{
	const size_t word = sizeof(uint64_t);
	bool positions_first = heap->layout.release->scope_begins_with_positions;
	size_t locals = (uint32_t)heap_smi(heap, scope, SCOPE_LOCAL_COUNT);
	size_t names = SCOPE_REST + (positions_first ? 2 * word : 0) +
		       (locals + (locals < MOST_LISTED_LOCALS ? locals : 1)) * word;

	if (result->is_top_level) {
		result->name = g_strdup("");
		return true;
	}
	result->start =
		(uint32_t)heap_smi(heap, scope, positions_first ? SCOPE_REST : names + 3 * word);
	result->name = heap_text(heap, heap_field(heap, scope, names));
	if (!result->name || !*result->name) {
		g_free(result->name);
		result->name =
			heap_text(heap, heap_field(heap, scope, names + 2 * word)) ?: g_strdup("");
	}
	return !(heap_field(heap, scope, names + word) & 1);
}

bool v8_function_read(struct v8_heap *heap, struct script_cache *cache, uint64_t function,
		      struct v8_function *result)
{
	const struct v8_release *release = heap->layout.release;
	uint64_t script = script_of(heap, function);
	uint64_t scope = heap_expect(heap, heap_field(heap, function, release->function_scope),
				     heap->layout.types.scope);

	*result = (struct v8_function){
		.script = script ? find_script(heap, cache, script) : NULL,
		.is_top_level = !heap_u32(heap, function, release->function_literal),
	};
	return result->script && scope && read_scope(heap, scope, result) &&
	       !remote_is_cut_off(heap->reader);
}

void v8_function_deinit(struct v8_function *function)
{
	g_clear_pointer(&function->name, g_free);
}

char *v8_function_describe(const struct v8_function *function, const struct v8_release *release)
{
	int64_t column = 0, line = script_line(function->script, function->start, &column);

	if (!function->script->source.line_ends)
		return g_strdup_printf("%s %s", function->name, function->script->name);
	if (release->has_short_symbols)
		return g_strdup_printf("%s %s:%" PRId64, function->name, function->script->name,
				       line);
	return g_strdup_printf("%s %s:%" PRId64 ":%" PRId64, function->name, function->script->name,
			       line, column);
}
