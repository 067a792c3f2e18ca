#include "runtime/v8/owners.h"

#include "runtime/v8/isolates.h"

enum {
	NOWHERE = 1,
	SCRIPT_FUNCTIONS = 88,
	/* An isolate begins with its table of roots, and has its Heap within this distance. */
	ROOTS_BEFORE_HEAP = 192 << 10,
	MOST_ROOTS = 4096,
	FUNCTIONS_IN_A_STEP = 256,
	MOST_SCRIPTS = 1 << 22,
	MOST_FUNCTIONS = 1 << 20, /* in one script */
};

void owners_deinit(struct owners *owners)
{
	intmap_deinit(&owners->functions);
	intmap_deinit(&owners->lists);
	g_clear_pointer(&owners->roots, g_array_unref);
}

void owners_forget(struct owners *owners)
{
	intmap_deinit(&owners->functions);
	owners->root = owners->scripts_done = owners->functions_done = 0;
}

static uint64_t list_element(struct v8_heap *heap, uint64_t list, size_t index)
{
	return heap_field(heap, list, LIST_ELEMENTS + index * sizeof(uint64_t));
}

/* node's own scripts come first, and stay. */
static bool is_list_of_scripts(struct v8_heap *heap, uint64_t list)
{
	enum {
		TRIED = 8
	};

	list = heap_expect(heap, list, heap->layout.types.weak_list);
	for (int32_t i = 0; list && i < MIN(heap_smi(heap, list, LIST_LENGTH), TRIED); i++) {
		if (heap_expect(heap, list_element(heap, list, (size_t)i),
				heap->layout.types.script))
			return true;
	}
	return false;
}

/* The Maps of code and bytecode are early roots, and the list of scripts a later one. */
static uint64_t find_root(struct v8_heap *heap, uint64_t heap_address, uint64_t map)
{
	const size_t word = sizeof(uint64_t);
	uint64_t root = heap_address;

	while (heap_address - root < ROOTS_BEFORE_HEAP && remote_word(heap->reader, root) != map)
		root -= word;
	for (size_t i = 0; heap_address - root < ROOTS_BEFORE_HEAP && i < MOST_ROOTS; i++) {
		if (is_list_of_scripts(heap, remote_word(heap->reader, root + i * word)))
			return root + i * word;
	}
	return NOWHERE;
}

uint64_t owners_add_isolate(struct owners *owners, struct v8_heap *heap, const struct v8_page *page,
			    uint64_t object)
{
	uint64_t root = intmap_get(&owners->lists, page->heap);

	if (root || owners->lists.count >= MOST_ISOLATES)
		return root == NOWHERE ? 0 : root;
	root = find_root(heap, page->heap, heap_field(heap, object, 0));
	if (remote_is_cut_off(heap->reader))
		return 0;
	intmap_claim(&owners->lists, page->heap)->value = root;
	if (!owners->roots)
		owners->roots = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	if (root == NOWHERE)
		return 0;
	g_array_append_val(owners->roots, root);
	return root;
}

/* The bytecode behind a function's baseline code, or 0. */
static uint64_t bytecode_behind(struct v8_heap *heap, uint64_t data)
{
	uint64_t code = heap_expect(heap, data, heap->layout.types.code);

	return heap_field(heap, code, heap->layout.release->code_data);
}

/* Baseline code may be newer than the last search, which then saw its bytecode. */
uint64_t owners_find(const struct owners *owners, struct v8_heap *heap, uint64_t data)
{
	uint64_t seen = intmap_get(&owners->functions, data)
				?: intmap_get(&owners->functions, bytecode_behind(heap, data));
	uint64_t function = heap_expect(heap, seen, heap->layout.types.function);
	uint64_t own = heap_field(heap, function, FUNCTION_DATA);

	return own == data || bytecode_behind(heap, own) == data ? function : 0;
}

static void see_function(struct owners *owners, struct v8_heap *heap, uint64_t function)
{
	uint64_t data = heap_field(heap, function, FUNCTION_DATA);

	if (!is_object(data) || intmap_get(&owners->functions, data) == function)
		return;

	uint64_t bytecode = bytecode_behind(heap, data);

	if (remote_is_cut_off(heap->reader))
		return;
	intmap_claim(&owners->functions, data)->value = function;
	if (bytecode)
		intmap_claim(&owners->functions, bytecode)->value = function;
}

/* Goes on from `functions_done`. Gives whether it has come to the end. */
static bool see_script(struct owners *owners, struct v8_heap *heap, uint64_t script,
		       const struct budget *budget)
{
	uint64_t array = heap_field(heap, script, SCRIPT_FUNCTIONS);
	uint32_t count =
		heap_type(heap, &array) == NO_TYPE
			? 0
			: MIN((uint32_t)heap_smi(heap, array, ARRAY_LENGTH), MOST_FUNCTIONS);

	while (owners->functions_done < count) {
		uint64_t element = heap_field(
			heap, array, ARRAY_ELEMENTS + owners->functions_done * sizeof(uint64_t));

		see_function(owners, heap, heap_expect(heap, element, heap->layout.types.function));
		if (remote_is_cut_off(heap->reader) ||
		    (++owners->functions_done % FUNCTIONS_IN_A_STEP == 0 &&
		     budget_is_spent(budget)))
			return false;
	}
	return !remote_is_cut_off(heap->reader);
}

static bool search_isolate(struct owners *owners, struct v8_heap *heap, uint64_t root,
			   const struct budget *budget)
{
	uint64_t list =
		heap_expect(heap, remote_word(heap->reader, root), heap->layout.types.weak_list);
	uint32_t count = MIN((uint32_t)heap_smi(heap, list, LIST_LENGTH), MOST_SCRIPTS);

	while (owners->scripts_done < count) {
		uint64_t script = heap_expect(heap, list_element(heap, list, owners->scripts_done),
					      heap->layout.types.script);

		if (!see_script(owners, heap, script, budget))
			return false;
		owners->scripts_done++;
		owners->functions_done = 0;
		if (budget_is_spent(budget))
			return false;
	}
	return !remote_is_cut_off(heap->reader);
}

bool owners_search(struct owners *owners, struct v8_heap *heap, const struct budget *budget)
{
	for (; owners->roots && owners->root < owners->roots->len; owners->root++) {
		if (!search_isolate(owners, heap,
				    g_array_index(owners->roots, uint64_t, owners->root), budget))
			return false;
		owners->scripts_done = owners->functions_done = 0;
	}
	owners->root = 0;
	return true;
}
