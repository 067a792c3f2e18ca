#include "runtime/v8/functions.h"

#include "base/search.h"

#include <inttypes.h>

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

	LONGEST_SOURCE = 32 << 20,
	MOST_SCRIPTS = 1 << 14,
	MOST_LINES = 1 << 24, /* of all of them */
};

void script_cache_deinit(struct script_cache *cache)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&cache->scripts, slot));) {
		struct v8_script *script = slot->pointer;

		g_clear_pointer(&script->line_ends, g_array_unref);
		g_free(script->name);
		g_free(script);
	}
	intmap_deinit(&cache->scripts);
	cache->lines = 0;
}

void script_cache_tidy(struct script_cache *cache)
{
	if (cache->scripts.count > MOST_SCRIPTS || cache->lines > MOST_LINES)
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

/* V8 works these out only when it needs them, so we count in the source. */
static GArray *find_line_ends(struct v8_heap *heap, uint64_t source)
{
	g_autoptr(GArray) text = heap_characters(heap, source, LONGEST_SOURCE);

	if (!text)
		return NULL;

	const uint16_t *units = (const uint16_t *)text->data;
	GArray *ends = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t i = 0; i < text->len; i++) {
		if (units[i] == '\n' || (units[i] == '\r' && units[i + 1] != '\n') ||
		    units[i] == 0x2028 || units[i] == 0x2029)
			g_array_append_val(ends, i);
	}
	return ends;
}

/* Each isolate numbers its scripts from 1, but then two of them are not at one address. */
static const struct v8_script *find_script(struct v8_heap *heap, struct script_cache *cache,
					   uint64_t address)
{
	uint64_t key = hash_u64(address) ^ (uint32_t)heap_smi(heap, address, SCRIPT_ID);
	struct v8_script *script = intmap_pointer(&cache->scripts, key);

	if (script)
		return script;

	g_autofree char *name =
		heap_text(heap, heap_field(heap, address, SCRIPT_NAME)) ?: g_strdup("");
	g_autoptr(GArray) ends = find_line_ends(heap, heap_field(heap, address, SCRIPT_SOURCE));
	struct v8_script found = {
		.file = g_str_has_prefix(name, "file://") ? name + strlen("file://")
			: *name				  ? name
							  : NULL,
		.first_line = heap_smi(heap, address, SCRIPT_FIRST_LINE),
		.first_column = heap_smi(heap, address, SCRIPT_FIRST_COLUMN),
	};

	if (remote_is_cut_off(heap->reader))
		return NULL;
	cache->lines += ends ? ends->len : 0;
	found.name = g_steal_pointer(&name);
	found.line_ends = g_steal_pointer(&ends);
	return intmap_claim(&cache->scripts, key)->pointer = g_memdup2(&found, sizeof(found));
}

int64_t script_line(const struct v8_script *script, uint32_t offset, int64_t *column)
{
	if (!script->line_ends)
		return 0;

	const uint32_t *ends = (const uint32_t *)script->line_ends->data;
	size_t index = search_first(i, 0, script->line_ends->len, ends[i] >= offset);

	if (column)
		*column = index ? offset - ends[index - 1]
				: (int64_t)offset + 1 + script->first_column;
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

	if (!function->script->line_ends)
		return g_strdup_printf("%s %s", function->name, function->script->name);
	if (release->has_short_symbols)
		return g_strdup_printf("%s %s:%" PRId64, function->name, function->script->name,
				       line);
	return g_strdup_printf("%s %s:%" PRId64 ":%" PRId64, function->name, function->script->name,
			       line, column);
}
