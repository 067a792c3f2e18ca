#include "runtime/dotnet/lines.h"

#include "base/intmap.h"
#include "base/search.h"
#include "runtime/dotnet/extents.h"
#include "runtime/dotnet/lambdas.h"

enum {
	/* Of the names and paths in one body's lines, each of which a recording stores in full. */
	MOST_TEXT = 8 << 20,
};

/* What has been read of a method. Many nodes may share one. */
struct method {
	char *symbol; /* NULL for the body's own, and where the name is not to be had */
	struct pdb *pdb;
	GArray *points; /* NULL without a PDB */
};

struct describer {
	const struct line_sources *sources;
	const struct code_map *map;
	struct method root;
	struct intmap inlinees; /* by id */
	GArray *lines;
	size_t text_size;
	bool says_something;
	bool lacks_names;
};

static void read_points(struct describer *describer, struct method *method,
			struct definition definition)
{
	method->pdb = modules_pdb(describer->sources->modules, definition.module);
	if (method->pdb)
		method->points = pdb_sequence_points(method->pdb, definition.token);
}

static void method_deinit(struct method *method)
{
	g_free(method->symbol);
	g_clear_pointer(&method->points, g_array_unref);
}

static const struct method *method_of(struct describer *describer, uint32_t node)
{
	if (!node)
		return &describer->root;

	const struct line_sources *sources = describer->sources;
	uint64_t id = code_map_node(describer->map, node)->method;
	struct method *method = intmap_pointer(&describer->inlinees, id);
	struct definition definition;

	if (method)
		return method;
	method = g_new0(struct method, 1);
	intmap_claim(&describer->inlinees, id)->pointer = method;
	if (!remote_is_cut_off(sources->reader) &&
	    inlinees_find(sources->inlinees, id, &definition)) {
		method->symbol = inlinees_symbol(sources->inlinees, id);
		read_points(describer, method, definition);
	}
	return method;
}

/*
 * A prologue and an epilogue belong to no statement, and get the nearest. A method that has only
 * one statement is in that, wherever it is.
 */
static struct code_line line_at(const struct method *method, uint32_t il_offset)
{
	size_t count = method->points ? method->points->len : 0;

	if (!count || (il_offset == IL_NONE && count > 1))
		return (struct code_line){ 0 };

	const struct sequence_point *points = (void *)method->points->data;
	size_t after = il_offset == IL_PROLOGUE
			       ? 1
			       : search_first(i, 0, count, points[i].il_offset > il_offset);

	if (!after || !points[after - 1].line)
		return (struct code_line){ 0 };

	const char *file = pdb_document(method->pdb, points[after - 1].document);

	return (struct code_line){
		.line = file ? points[after - 1].line : 0,
		.file = file,
		.approximate = il_offset >= IL_RESULT && count > 1,
	};
}

/* A frame that cannot be named takes those inside it along, or their caller would be wrong. */
static uint32_t innermost_named(struct describer *describer, uint32_t node)
{
	uint32_t named = node;

	for (; node; node = code_map_node(describer->map, node)->parent) {
		if (!method_of(describer, node)->symbol) {
			named = code_map_node(describer->map, node)->parent;
			describer->lacks_names = true;
		}
	}
	return named;
}

/* Only the innermost frame and the outermost have an offset in their IL. */
static void add_chain(struct describer *describer, const struct stretch *stretch)
{
	for (uint32_t node = innermost_named(describer, stretch->node);;
	     node = code_map_node(describer->map, node)->parent) {
		const struct method *method = method_of(describer, node);
		struct code_line line = line_at(method, node == stretch->node ? stretch->il_offset
							: node		      ? IL_NONE
							       : stretch->root_il_offset);

		line.offset = stretch->offset;
		line.inlined = method->symbol;
		line.approximate |= line.line && stretch->is_approximate;
		describer->text_size += strlen(line.inlined ?: "") + strlen(line.file ?: "");
		describer->says_something |= line.line || line.inlined;
		g_array_append_val(describer->lines, line);
		if (!node)
			return;
	}
}

static bool is_users(const struct method *method)
{
	return method->symbol && !strstr(method->symbol, " [System.") &&
	       !strstr(method->symbol, " [Microsoft.");
}

/* Whether a lambda or a method of the user's was inlined, and no stretch is known to be its own. */
static bool has_lost_method(struct describer *describer)
{
	const struct code_map *map = describer->map;
	g_autofree bool *has_code = code_map_nodes_with_code(map);

	for (uint32_t node = 1; node < map->nodes->len; node++) {
		const struct method *method = has_code[node] ? NULL : method_of(describer, node);

		if (method && (is_users(method) || strstr(method->symbol ?: "", ">b__")))
			return true;
	}
	return false;
}

/* Whether code that may be that of the user's inlined methods has gone to their callers. */
static bool has_doubted_users_code(struct describer *describer)
{
	const struct code_map *map = describer->map;

	for (guint i = 0; i < map->stretches->len; i++) {
		const struct stretch *stretch = code_map_stretch(map, i);

		for (uint32_t node = stretch->doubted_node; node && node != stretch->node;
		     node = code_map_node(map, node)->parent) {
			if (is_users(method_of(describer, node)))
				return true;
		}
	}
	return false;
}

static bool is_optimised(enum code_tier tier)
{
	return tier == TIER_FULLOPTS || tier == TIER_1 || tier == TIER_1_OSR ||
	       tier == TIER_1_INSTRUMENTED;
}

void lines_report(const struct line_sources *sources, struct sighting sighting,
		  struct definition method, struct code_map *map, const struct sighting_sink *sink)
{
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
	struct describer describer = { sources, map, .lines = lines };

	read_points(&describer, &describer.root, method);
	lambdas_claim_results(map, sources->reader, sighting.address, sighting.size);

	bool has_lost_caller = extents_trim(map, sources, method, sighting.address, sighting.size);

	for (guint i = 0; i < map->stretches->len && describer.text_size <= MOST_TEXT; i++)
		add_chain(&describer, code_map_stretch(map, i));

	bool is_too_large = describer.text_size > MOST_TEXT;

	sighting.details = &(struct code_details){
		.lines = (const struct code_line *)lines->data,
		.line_count = describer.says_something && !is_too_large ? lines->len : 0,
		.hides_inlined = is_optimised(sighting.tier) &&
				 (!map->nodes->len || describer.lacks_names || is_too_large ||
				  has_lost_caller || has_doubted_users_code(&describer) ||
				  has_lost_method(&describer)),
	};
	sink->appeared(sink->context, &sighting);
	method_deinit(&describer.root);
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&describer.inlinees, slot));) {
		method_deinit(slot->pointer);
		g_free(slot->pointer);
	}
	intmap_deinit(&describer.inlinees);
}
