#include "machine/source_places.h"

#include "code/stable_name.h"
#include "machine/kernel_symbols.h"
#include "machine/originals.h"
#include "runtime/names.h"

static bool body_source(const struct code_body *body, uint32_t offset, struct source_chain *chain)
{
	size_t count;
	const struct code_line *lines = body_lines_at(body, body->address + offset, &count);

	chain->count = MIN(count, MOST_INLINED);
	for (size_t i = 0; i < chain->count; i++)
		chain->places[i] = (struct source_place){ lines[i].inlined, lines[i].file,
							  lines[i].line, lines[i].approximate };
	return count;
}

bool routine_source(struct resolver *resolver, const struct routine *routine, uint32_t offset,
		    bool lines, struct source_chain *chain)
{
	if (routine->body)
		return body_source(routine->body, offset, chain);
	if (!routine->symbol)
		return false;

	uint64_t address = routine->symbol->start + offset;

	if (routine->dso->kind == DSO_KERNEL)
		return kernel_symbols_source(resolver->machine->kernel_symbols, address, lines,
					     chain);
	return !routine->kernel && dso_source(routine->dso, address, lines, chain);
}

static uint64_t hash_text(const char *text)
{
	return text ? g_str_hash(text) : 0;
}

/* A runtime may give an inlined function a whole symbol, like those of its bodies. */
static const char *function_of_inlined(struct resolver *resolver, const struct code_body *body,
				       const char *symbol)
{
	const struct runtime *runtime = runtime_of_origin(body->origin);
	enum code_tier tier;
	g_autofree char *function =
		runtime->parse_symbol ? runtime->parse_symbol(symbol, &tier) : NULL;

	return name_stable(&resolver->arena, arena_string(&resolver->arena, function) ?: symbol);
}

/* Where two parts share a hash, the second takes the next key. */
static struct routine *intern_part(struct resolver *resolver, struct routine *host,
				   struct routine *outer, struct source_place place)
{
	if (!outer && !place.line)
		return host;

	uint64_t key = hash_u64(pair_key((outer ?: host)->id, place.line)) +
		       (hash_text(place.file) << 32) + hash_text(place.inlined);

	for (;; key++) {
		struct intmap_slot *slot = intmap_claim(&resolver->parts, key);
		struct routine *part = slot->pointer;

		if (!part) {
			slot->pointer = part = resolver_add(resolver, host);
			part->outer = outer;
			part->inlined = place.inlined;
			part->own_inlined =
				resolver->originals
					? originals_undo(resolver->originals, place.inlined)
					: place.inlined;
			part->inlined_function =
				place.inlined && host->body
					? function_of_inlined(resolver, host->body, place.inlined)
					: place.inlined;
			if (place.inlined && host->body)
				part->task_role = code_name_task_role(place.inlined);
			resolver->has_tasks |= part->task_role != TASK_UNRELATED;
			part->approximate = place.approximate;
			part->file = place.file;
			part->line = place.line;
		}
		if (part->host == host && part->outer == outer && part->line == place.line &&
		    part->approximate == place.approximate &&
		    g_strcmp0(part->inlined, place.inlined) == 0 &&
		    g_strcmp0(part->file, place.file) == 0)
			return part;
	}
}

static struct routine *innermost_part(struct resolver *resolver, struct routine *host,
				      const struct source_chain *chain, bool inlines)
{
	struct routine *part = NULL;
	struct source_place place = { 0 };

	for (size_t i = inlines ? chain->count : 1; i-- > 0;) {
		place.inlined = part ? chain->places[i].inlined : NULL;
		if (resolver->detail & DETAIL_LINES) {
			place.line = chain->places[i].line;
			place.file = place.line ? chain->places[i].file : NULL;
			place.approximate = place.line && chain->places[i].approximate;
		}
		part = intern_part(resolver, host, part, place);
	}
	place.inlined = NULL;
	if (part && part->outer && !host->body)
		part->counted = intern_part(resolver, host, NULL, place);
	return part;
}

struct routine *routine_part_at(struct resolver *resolver, struct routine *host, uint32_t offset)
{
	bool inlines = !resolver->machine->dsos.options.no_inline &&
		       (host->body || resolver->detail & DETAIL_NATIVE_INLINES);
	bool lines = resolver->detail & DETAIL_LINES;
	struct source_chain chain;

	if (host->is_bare || !(inlines || lines))
		return host;

	/*
	 * The lines of a body are not cached, since more may arrive and they are quick to search.
	 */
	if (host->body)
		return body_source(host->body, offset, &chain)
			       ? innermost_part(resolver, host, &chain, inlines)
			       : host;

	uint64_t key = pair_key(host->id, offset);
	struct routine *part = intmap_pointer(&resolver->native_parts, key);

	if (part)
		return part;
	if (!routine_source(resolver, host, offset, lines, &chain)) {
		host->is_bare = !host->kernel && !host->dso->stored_lines;
		return host;
	}
	part = innermost_part(resolver, host, &chain, inlines);
	intmap_claim(&resolver->native_parts, key)->pointer = part;
	return part;
}

const char *routine_file(const struct routine *routine)
{
	const char *slash = routine->file ? strrchr(routine->file, '/') : NULL;

	return slash && !routine->dso->set->options.full_source_path ? slash + 1 : routine->file;
}

const char *routine_srcline(const struct routine *routine, GString *scratch)
{
	g_string_printf(scratch, "%s:%u", routine_file(routine) ?: "??", routine->line);
	if (routine->approximate)
		g_string_append(scratch, APPROXIMATE_MARK);
	return scratch->str;
}
