/*
 * A module never gives an address to a second piece of code, so a name holds for as long as its
 * module lives. A module dies only after a full collection or with its worker. The next one may
 * then have all the same addresses, so we check modules in each turn and code after a collection.
 */
#include "runtime/v8/wasm/wasm.h"

#include "base/range_tree.h"
#include "runtime/v8/wasm/names.h"
#include "runtime/v8/wasm/std_map.h"

enum {
	MOST_MODULES = 1 << 14,
	MOST_BODIES = 1 << 20,
	MOST_WAITING = 1 << 14,
	/* V8 changes its lists while we read them, so a lookup gets this many turns. */
	TRIES = 3,
	FINGERPRINT_SIZE = 512,
};

struct body {
	struct wasm_code code; /* without an object, it stands for a space that we cannot read */
	bool is_reported;
	guint symbol_hash;
	uint64_t since;
	uint64_t checked; /* when it was last seen */
	uint64_t changes; /* the isolates' count at that time */
};

struct module {
	struct wasm_module now;
	struct wasm_space space; /* the first that we came across */
	uint64_t fingerprint;
	uint64_t since; /* no sample in its spaces after this time fell in other code */
	uint64_t checked;
	struct wasm_names names;
	GTree *bodies;	    /* by start */
	uint64_t new_taken; /* how much of its new code is among those */
	uint64_t last_new;
	uint64_t listed_counts; /* of its code, when all of that was last reported */
};

struct v8_wasm {
	const struct jit_target *target;
	const struct v8_isolates *isolates;
	const struct jit_poll *poll; /* of the call that is under way */
	uint64_t turn_began;
	struct wasm_engine engine;
	struct intmap modules; /* by address */
	GQueue unchecked;      /* the same, in the order in which they are due */
	struct module *wrappers;
	size_t body_count;
	uint64_t last_end;     /* of any module that had samples */
	struct intmap waiting; /* by sampled address: the tries that are left */
	/* Where a complete look goes on. */
	uint64_t listed_space;
	uint64_t listed_code;
};

static struct module *module_create(const struct v8_wasm *wasm)
{
	const struct intmap *isolates = &wasm->isolates->by_heap;
	struct module *module = g_new0(struct module, 1);

	module->bodies = range_tree_create();
	module->since = MAX(wasm->last_end, wasm->isolates->last_end);
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(isolates, slot));)
		module->since =
			MAX(module->since, ((const struct v8_isolate *)slot->pointer)->quiet_since);
	return module;
}

static void module_destroy(void *pointer)
{
	struct module *module = pointer;

	wasm_names_deinit(&module->names);
	g_tree_unref(module->bodies);
	g_free(module);
}

struct v8_wasm *v8_wasm_create(const struct jit_target *target, struct v8_heap *heap,
			       const struct v8_isolates *isolates)
{
	struct v8_wasm *wasm = g_new0(struct v8_wasm, 1);

	wasm->target = target;
	wasm->isolates = isolates;
	wasm->engine = (struct wasm_engine){ heap->reader, &heap->layout };
	wasm->last_end = target->since;
	return wasm;
}

void v8_wasm_destroy(struct v8_wasm *wasm)
{
	g_queue_clear_full(&wasm->unchecked, module_destroy);
	g_clear_pointer(&wasm->wrappers, module_destroy);
	intmap_deinit(&wasm->modules);
	intmap_deinit(&wasm->waiting);
	g_free(wasm);
}

/* A read that fails says something only while we may read, and the process is there. */
static bool can_read(const struct v8_wasm *wasm)
{
	uint8_t byte;

	remote_refresh(wasm->engine.reader);
	return remote_read(wasm->engine.reader, wasm->engine.layout->header, &byte, 1);
}

/* The last that begins before `end`, if it reaches beyond `start`. */
static struct body *body_between(struct module *module, uint64_t start, uint64_t end)
{
	struct body *body = range_tree_before(module->bodies, end);

	return body && body->code.start + body->code.size > start ? body : NULL;
}

/* Each sample asks, so a name that ends when it was last seen covers all that were answered. */
static void forget_body(struct v8_wasm *wasm, struct module *module, struct body *body)
{
	const struct sighting_sink *sink = wasm->poll->sink;
	uint64_t start = body->code.start, end = MAX(body->checked, body->since + 1);

	if (body->is_reported) {
		sink->vanished(sink->context, start, end);
		wasm->last_end = MAX(wasm->last_end, end);
	}
	g_tree_remove(module->bodies, &start);
	wasm->body_count--;
}

/* Its addresses may belong to another module by now, and we cannot tell since when. */
static void doubt_module(struct module *module)
{
	wasm_names_deinit(&module->names);
	module->since = clock_now();
	module->new_taken = module->listed_counts = 0;
}

static void forget_module(struct v8_wasm *wasm, struct module *module)
{
	for (GTreeNode *node; (node = g_tree_node_first(module->bodies));)
		forget_body(wasm, module, g_tree_node_value(node));
	intmap_remove(&wasm->modules, module->now.address);
	g_queue_remove(&wasm->unchecked, module);
	module_destroy(module);
}

/* The ends of a module's bytes have its types and its names. */
static uint64_t fingerprint_of(struct remote_reader *reader, const struct wasm_module *module)
{
	uint64_t ends[2][FINGERPRINT_SIZE / sizeof(uint64_t)] = { 0 };
	size_t size = MIN(module->size, FINGERPRINT_SIZE);
	uint64_t hash = hash_u64(module->bytes) ^ module->size;

	remote_read(reader, module->bytes, ends[0], size);
	remote_read(reader, module->bytes + module->size - size, ends[1], size);
	for (size_t i = 0; i < G_N_ELEMENTS(ends[0]); i++)
		hash = hash_u64(hash_u64(hash ^ ends[0][i]) ^ ends[1][i]);
	return hash;
}

/* The fingerprint is 0 for a module that cannot be read. */
static uint64_t read_module(struct v8_wasm *wasm, uint64_t address, struct wasm_module *module)
{
	return wasm_module_read(&wasm->engine, address, module)
		       ? fingerprint_of(wasm->engine.reader, module)
		       : 0;
}

/* Brings a module up to date, once in a turn. Where that fails, it may have been forgotten. */
static bool check_module(struct v8_wasm *wasm, struct module *module)
{
	uint64_t now = clock_now();
	struct wasm_module found;
	struct wasm_space space;

	if (module->checked >= wasm->turn_began)
		return true;

	bool is_taken = wasm_space_around(&wasm->engine, module->space.start, &space);

	if (is_taken && memcmp(&space, &module->space, sizeof(space)) == 0 &&
	    read_module(wasm, space.module, &found) == module->fingerprint) {
		module->now = found;
		module->checked = now;
		return true;
	}
	if (can_read(wasm)) {
		if (is_taken && g_tree_nnodes(module->bodies))
			wasm->last_end = clock_now();
		forget_module(wasm, module);
	}
	return false;
}

static void forget_modules_in(struct v8_wasm *wasm, const struct wasm_space *space)
{
	for (GList *link = wasm->unchecked.head, *next; link; link = next) {
		struct module *module = link->data;

		next = link->next;
		if (module->space.start < space->end && space->start < module->space.end) {
			forget_module(wasm, module);
			wasm->last_end = clock_now();
		}
	}
}

static struct module *module_of(struct v8_wasm *wasm, const struct wasm_space *space)
{
	struct module *module = intmap_pointer(&wasm->modules, space->module);
	struct wasm_module found;

	if (module && check_module(wasm, module))
		return module;

	uint64_t fingerprint = read_module(wasm, space->module, &found);

	if (intmap_get(&wasm->modules, space->module) || wasm->modules.count >= MOST_MODULES ||
	    remote_is_cut_off(wasm->engine.reader))
		return NULL;
	forget_modules_in(wasm, space);
	module = module_create(wasm);
	module->now = found;
	module->space = *space;
	module->fingerprint = fingerprint;
	module->checked = clock_now();
	intmap_claim(&wasm->modules, space->module)->pointer = module;
	g_queue_push_tail(&wasm->unchecked, module);
	return module;
}

static bool is_same(const struct wasm_code *a, const struct wasm_code *b)
{
	return a->start == b->start && a->size == b->size && a->index == b->index &&
	       a->kind == b->kind && a->tier == b->tier;
}

static struct body *add_body(struct v8_wasm *wasm, struct module *module,
			     const struct wasm_code *code)
{
	struct body *body;

	while ((body = body_between(module, code->start, code->start + code->size))) {
		if (is_same(&body->code, code)) {
			body->code.object = code->object;
			return body;
		}
		forget_body(wasm, module, body);
		module->since = clock_now();
	}
	if (wasm->body_count >= MOST_BODIES)
		return NULL;
	body = g_new(struct body, 1);
	*body = (struct body){ *code, .changes = wasm->isolates->changes };
	g_tree_insert(module->bodies, &body->code.start, body);
	wasm->body_count++;
	return body;
}

static uint64_t new_code_at(const struct v8_wasm *wasm, const struct module *module, uint64_t index)
{
	return remote_word(wasm->engine.reader, module->now.new_code + index * sizeof(uint64_t));
}

/* That array is not sorted, so we keep all that is in it. Gives whether it has come to the end. */
static bool take_new_code(struct v8_wasm *wasm, struct module *module)
{
	if (module->new_taken > module->now.new_count ||
	    (module->new_taken &&
	     new_code_at(wasm, module, module->new_taken - 1) != module->last_new))
		module->new_taken = 0;
	while (module->new_taken < module->now.new_count) {
		uint64_t object = new_code_at(wasm, module, module->new_taken);
		struct wasm_code code;

		if (wasm_code_read(&wasm->engine, module->now.address, object, &code))
			add_body(wasm, module, &code);
		if (remote_is_cut_off(wasm->engine.reader))
			return false;
		module->last_new = object;
		if (++module->new_taken < module->now.new_count &&
		    budget_is_spent(wasm->poll->budget))
			return false;
	}
	return true;
}

static char *symbol_of(struct v8_wasm *wasm, struct module *module, const struct body *body)
{
	return body->code.object
		       ? wasm_symbol(&module->names, &wasm->engine, &module->now, &body->code)
		       : g_strdup("WebAssembly:(function unknown)");
}

static bool report(struct v8_wasm *wasm, struct module *module, struct body *body)
{
	const struct sighting_sink *sink = wasm->poll->sink;
	g_autofree char *symbol = body->is_reported ? NULL : symbol_of(wasm, module, body);

	body->checked = clock_now();
	if (!symbol || remote_is_cut_off(wasm->engine.reader))
		return body->is_reported;
	body->is_reported = true;
	body->symbol_hash = g_str_hash(symbol);
	body->since = module->since;
	sink->appeared(
		sink->context,
		&(struct sighting){ body->code.start, body->code.size, ORIGIN_V8,
				    body->code.kind == WASM_FUNCTION ? body->code.tier : TIER_STUB,
				    body->since, body->checked, symbol });
	return true;
}

static bool is_unchanged(struct v8_wasm *wasm, struct module *module, struct body *body)
{
	struct wasm_code code;

	if (body->changes == wasm->isolates->changes || !body->code.object)
		return true;
	if (!wasm_code_read(&wasm->engine, module->now.address, body->code.object, &code) ||
	    !is_same(&code, &body->code))
		return false;

	g_autofree char *symbol = body->is_reported ? symbol_of(wasm, module, body) : NULL;

	if (body->is_reported && (!symbol || g_str_hash(symbol) != body->symbol_hash))
		return false;
	body->changes = wasm->isolates->changes;
	return true;
}

enum outcome {
	ANSWERED,
	MISSED,
	OUT_OF_TIME,
};

static enum outcome answer_in_module(struct v8_wasm *wasm, struct module *module, uint64_t address)
{
	struct body *body = body_between(module, address, address + 1);
	struct wasm_code code;

	if (body && !is_unchanged(wasm, module, body)) {
		if (!can_read(wasm))
			return MISSED;
		forget_body(wasm, module, g_steal_pointer(&body));
		doubt_module(module);
	}
	if (!body && module->fingerprint) {
		if (wasm_code_around(&wasm->engine, module->now.address, module->now.code_map,
				     address, &code))
			add_body(wasm, module, &code);
		else if (!take_new_code(wasm, module))
			return OUT_OF_TIME;
		body = body_between(module, address, address + 1);
	}
	return body && report(wasm, module, body) ? ANSWERED : MISSED;
}

static void answer_in_wrappers(struct v8_wasm *wasm, uint64_t address)
{
	struct wasm_code code;
	uint8_t byte;

	if (wasm->wrappers && body_between(wasm->wrappers, address, address + 1))
		return;
	for (size_t i = 0; i < wasm->engine.wrapper_map_count; i++) {
		if (!wasm_code_around(&wasm->engine, 0, wasm->engine.wrapper_maps[i], address,
				      &code))
			continue;
		wasm->wrappers = wasm->wrappers ?: module_create(wasm);

		struct body *body = add_body(wasm, wasm->wrappers, &code);

		if (body)
			report(wasm, wasm->wrappers, body);
		return;
	}
	/* The sample may be from a module that has died unseen. */
	if (!remote_read(wasm->engine.reader, address, &byte, 1))
		wasm->last_end = clock_now();
}

static void say_not_understood(const struct v8_wasm *wasm)
{
	notice_once(
		wasm->target->notices, "v8 other code",
		"cannot read the WebAssembly code of node (process %d): this build of V8 is not understood\nstart it with --perf-basic-prof",
		wasm->target->handle->pid);
}

static void report_whole_space(struct v8_wasm *wasm, struct module *module,
			       const struct wasm_space *space)
{
	struct wasm_code code = { .start = space->start,
				  .size = (uint32_t)(space->end - space->start),
				  .tier = TIER_JIT };
	struct body *body = add_body(wasm, module, &code);

	if (body)
		report(wasm, module, body);
	say_not_understood(wasm);
}

static enum outcome answer(struct v8_wasm *wasm, uint64_t address, bool is_last_try)
{
	struct wasm_space space;

	if (!wasm_engine_search(&wasm->engine, wasm->poll->budget))
		return OUT_OF_TIME;
	if (!wasm->engine.spaces) {
		if (remote_word(wasm->engine.reader, address) && can_read(wasm))
			say_not_understood(wasm);
		return ANSWERED;
	}
	if (!wasm_space_around(&wasm->engine, address, &space)) {
		answer_in_wrappers(wasm, address);
		return ANSWERED;
	}

	struct module *module = module_of(wasm, &space);
	enum outcome outcome = module ? answer_in_module(wasm, module, address) : MISSED;

	if (module && is_last_try && !wasm->engine.module_bytes && can_read(wasm))
		report_whole_space(wasm, module, &space);
	return outcome;
}

static void try_to_answer(struct v8_wasm *wasm, uint64_t address, uint64_t tries)
{
	enum outcome outcome = answer(wasm, address, tries == 1);

	if (remote_is_cut_off(wasm->engine.reader))
		outcome = OUT_OF_TIME;
	tries -= outcome == MISSED;
	if (outcome != ANSWERED && tries && wasm->waiting.count < MOST_WAITING)
		intmap_claim(&wasm->waiting, address)->value = tries;
}

void v8_wasm_begin_turn(struct v8_wasm *wasm, const struct jit_poll *poll)
{
	struct intmap all = wasm->waiting;

	wasm->poll = poll;
	wasm->turn_began = clock_now();
	wasm->waiting = (struct intmap){ 0 };
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&all, slot));) {
		if (wasm->waiting.count && budget_is_spent(poll->budget))
			intmap_claim(&wasm->waiting, slot->key)->value = slot->value;
		else
			try_to_answer(wasm, slot->key, slot->value);
	}
	intmap_deinit(&all);
}

bool v8_wasm_has(const struct v8_wasm *wasm, uint64_t address)
{
	struct wasm_space space;

	return wasm->modules.count && wasm_space_around(&wasm->engine, address, &space);
}

void v8_wasm_sampled(struct v8_wasm *wasm, const struct jit_poll *poll, uint64_t address)
{
	wasm->poll = poll;
	if (!intmap_get(&wasm->waiting, address))
		try_to_answer(wasm, address, TRIES);
}

/* Each of the next three goes on until the budget is spent, and gives whether it is done. */
static bool list_map(struct v8_wasm *wasm, struct module *module, uint64_t map)
{
	struct remote_reader *reader = wasm->engine.reader;
	struct std_map_entry entry;
	struct wasm_code code;

	for (bool has_entry = std_map_above(reader, map, wasm->listed_code, &entry); has_entry;
	     has_entry = std_map_next(reader, map, &entry)) {
		struct body *body = NULL;

		if (wasm_code_read(&wasm->engine, module->now.address, entry.values[0], &code) &&
		    code.start == entry.key)
			body = add_body(wasm, module, &code);
		if (body && !body->is_reported)
			report(wasm, module, body);
		if (remote_is_cut_off(reader))
			return false;
		wasm->listed_code = entry.key;
		if (budget_is_spent(wasm->poll->budget))
			return false;
	}
	return !remote_is_cut_off(reader);
}

static bool list_module(struct v8_wasm *wasm, struct module *module)
{
	uint64_t counts =
		pair_key((uint32_t)std_map_count(wasm->engine.reader, module->now.code_map),
			 (uint32_t)module->now.new_count);

	if (counts == module->listed_counts)
		return true;
	if (!take_new_code(wasm, module) || !list_map(wasm, module, module->now.code_map))
		return false;
	for (GTreeNode *node = g_tree_node_first(module->bodies); node;
	     node = g_tree_node_next(node)) {
		struct body *body = g_tree_node_value(node);

		if (!body->is_reported && is_unchanged(wasm, module, body) &&
		    report(wasm, module, body) && budget_is_spent(wasm->poll->budget))
			return false;
	}
	if (remote_is_cut_off(wasm->engine.reader))
		return false;
	module->listed_counts = counts;
	return true;
}

/* The maps of wrappers have the numbers from the end of the addresses on. */
static bool list_all(struct v8_wasm *wasm)
{
	const uint64_t first_wrappers = UINT64_MAX - MOST_WRAPPER_MAPS;
	struct wasm_space space;

	while (wasm->listed_space < first_wrappers &&
	       wasm_space_above(&wasm->engine, wasm->listed_space, &space)) {
		struct module *module = module_of(wasm, &space);

		if ((module && module->fingerprint && !list_module(wasm, module)) ||
		    remote_is_cut_off(wasm->engine.reader))
			return false;
		wasm->listed_space = space.start;
		wasm->listed_code = 0;
		if (budget_is_spent(wasm->poll->budget))
			return false;
	}
	if (remote_is_cut_off(wasm->engine.reader))
		return false;
	wasm->listed_space = MAX(wasm->listed_space, first_wrappers);
	for (size_t i; (i = wasm->listed_space - first_wrappers) < wasm->engine.wrapper_map_count;
	     wasm->listed_space++) {
		wasm->wrappers = wasm->wrappers ?: module_create(wasm);
		if (!list_map(wasm, wasm->wrappers, wasm->engine.wrapper_maps[i]))
			return false;
		wasm->listed_code = 0;
	}
	return true;
}

/* A module that has died gets no more samples that would show it. */
static void check_next_module(struct v8_wasm *wasm)
{
	struct module *module = g_queue_pop_head(&wasm->unchecked);

	if (module) {
		g_queue_push_tail(&wasm->unchecked, module);
		check_module(wasm, module);
	}
}

bool v8_wasm_poll(struct v8_wasm *wasm, const struct jit_poll *poll)
{
	wasm->poll = poll;
	check_next_module(wasm);
	if (!poll->complete)
		return true;
	if (!poll->resumed)
		wasm->listed_space = wasm->listed_code = 0;
	return wasm_engine_search(&wasm->engine, poll->budget) &&
	       (!wasm->engine.spaces || list_all(wasm)) && !wasm->waiting.count;
}
