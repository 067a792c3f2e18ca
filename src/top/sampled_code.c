#include "top/sampled_code.h"

#include "disasm/disasm.h"
#include "disasm/targets.h"
#include "runtime/names.h"

struct kept_body {
	const struct code_body *body;
	uint8_t *bytes; /* or NULL */
	uint64_t since;
	bool has_callees;
};

struct sampled_code {
	struct body_cache *bodies;
	GPtrArray *all;
	struct intmap by_body;
	struct intmap latest; /* by process and address */
	place_handler *native;
	void *context;
};

static void free_kept(void *item)
{
	g_free(((struct kept_body *)item)->bytes);
	g_free(item);
}

struct sampled_code *sampled_code_create(place_handler *native, void *context)
{
	struct sampled_code *code = g_new0(struct sampled_code, 1);

	code->all = g_ptr_array_new_with_free_func(free_kept);
	code->bodies = body_cache_create(code_name_parse);
	code->native = native;
	code->context = context;
	return code;
}

void sampled_code_destroy(struct sampled_code *code)
{
	g_ptr_array_unref(code->all);
	intmap_deinit(&code->by_body);
	intmap_deinit(&code->latest);
	body_cache_destroy(code->bodies);
	g_free(code);
}

static struct kept_body *keep(struct sampled_code *code, const struct code_body *body,
			      uint64_t time)
{
	struct kept_body *kept = intmap_pointer(&code->by_body, (uintptr_t)body);

	if (kept)
		return kept;

	uint64_t place = hash_u64(body->address) + (uint32_t)body->pid;

	kept = intmap_pointer(&code->latest, place);
	if (!kept || !bodies_are_twins(kept->body, body)) {
		kept = g_new0(struct kept_body, 1);
		kept->bytes = body_bytes(body);
		kept->since = MIN(time, body->start_time);
		g_ptr_array_add(code->all, kept);
		intmap_claim(&code->latest, place)->pointer = kept;
	}
	kept->body = body;
	intmap_claim(&code->by_body, (uintptr_t)body)->pointer = kept;
	return kept;
}

static struct kept_body *add_place(struct sampled_code *code, const struct sampled_place *place,
				   bool named_only)
{
	const struct mapping *mapping = address_space_find(&place->process->space, place->address);
	const struct code_body *body =
		place->is_interpreted
			? body_cache_function(code->bodies, place->process->timeline,
					      place->address, place->time, NULL)
			: body_cache_find(code->bodies, place->process->timeline, place->address,
					  place->time,
					  named_only || !mapping || !mapping->anonymous, NULL);

	if (code->native && (!body || (mapping && !mapping->anonymous)))
		code->native(code->context, place);
	if (!body || !body->candidates)
		return body ? keep(code, body, place->time) : NULL;

	/*
	 * All candidates are kept, the oldest first, so that the new timeline leaves the same ones
	 * open.
	 */
	size_t count = 0;

	while (body->candidates[count])
		count++;
	while (count--)
		keep(code, body->candidates[count], place->time);
	return NULL;
}

struct caller {
	struct sampled_code *code;
	const struct sampled_place *place;
};

static void add_callee(void *context, uint64_t target)
{
	const struct caller *caller = context;

	add_place(caller->code,
		  &(struct sampled_place){ caller->place->process, target, caller->place->time },
		  true);
}

void sampled_code_add(void *context, const struct sampled_place *place)
{
	struct kept_body *kept = add_place(context, place, false);

	if (!kept || !kept->bytes || !place->is_leaf || kept->has_callees)
		return;
	kept->has_callees = true;
	disasm_guess_targets(disasm_native_machine(), kept->bytes, kept->body->size,
			     kept->body->address, add_callee, &(struct caller){ context, place });
}

void sampled_code_report(const struct sampled_code *code, body_handler *handler, void *context)
{
	for (guint i = 0; i < code->all->len; i++) {
		const struct kept_body *kept = code->all->pdata[i];
		const struct code_body *body = kept->body;
		struct code_details details = *body->details;
		struct sighting sighting = {
			.address = body->address,
			.size = body->size,
			.origin = body->origin,
			.tier = body->tier,
			.absent = kept->since,
			.seen = body->seen,
			.symbol = body->symbol,
			.details = &details,
			.kind = body->kind,
		};

		details.bytes = kept->bytes;
		handler(context, body, &sighting);
	}
}
