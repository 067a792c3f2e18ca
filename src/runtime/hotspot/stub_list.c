#include "runtime/hotspot/stub_list.h"

#define STUB_LIMIT 2048
#define STUB_SIZE_LIMIT (1 << 20)
/* A stub is never further than this from other generated code. */
#define CODE_CACHE_LIMIT (UINT64_C(1) << 32)
/* The linker puts the two variables within 3 KB of each other, as their files sort together. */
#define SEARCH_DISTANCE 16384
#define SEARCH_LIMIT 3

/* The words of an entry. JDK 8 has a number between the name and the start. */
enum {
	WORD_NEXT,
	WORD_GROUP,
	WORD_NAME,
	WORD_START,
	WORD_END,
	WORD_COUNT,
};

static void clear_stub(void *stub)
{
	g_free(((struct listed_stub *)stub)->name);
}

/* The result is empty unless this is a whole list, with the stub that `landmark` lies in. */
static GArray *read_from(const struct hotspot_vm *vm, uint64_t entry, uint64_t landmark)
{
	GArray *stubs = g_array_new(FALSE, FALSE, sizeof(struct listed_stub));
	size_t shift = vm->major_version == 8;
	uint64_t words[WORD_COUNT + 1];
	bool has_landmark = false;

	g_array_set_clear_func(stubs, clear_stub);
	for (unsigned i = 0; entry; entry = words[WORD_NEXT]) {
		if (++i > STUB_LIMIT || entry % sizeof(uint64_t) ||
		    !vm_read(vm, entry, words, (WORD_COUNT + shift) * sizeof(uint64_t)))
			return g_array_set_size(stubs, 0);

		struct listed_stub stub = { words[WORD_START + shift], words[WORD_END + shift] };

		if (stub.start - landmark + CODE_CACHE_LIMIT > 2 * CODE_CACHE_LIMIT ||
		    (stub.end && stub.end - stub.start > STUB_SIZE_LIMIT))
			return g_array_set_size(stubs, 0);
		/* A stub has no end while it is being generated. */
		if (stub.end <= stub.start)
			continue;
		stub.name = vm_string(vm, words[WORD_NAME]);
		if (!stub.name)
			return g_array_set_size(stubs, 0);
		g_array_append_val(stubs, stub);
		has_landmark |= landmark > stub.start && landmark < stub.end;
	}
	return has_landmark ? stubs : g_array_set_size(stubs, 0);
}

static uint64_t search(const struct hotspot_vm *vm, uint64_t landmark)
{
	uint64_t middle = vm_value(vm, VM_CALL_STUB_RETURN);

	for (uint64_t i = 2; i < SEARCH_DISTANCE / 4 && !vm_is_cut_off(vm); i++) {
		uint64_t distance = i / 2 * sizeof(uint64_t);
		uint64_t variable = i % 2 ? middle + distance : middle - distance;
		g_autoptr(GArray) stubs = read_from(vm, vm_pointer(vm, variable), landmark);

		if (stubs->len)
			return variable;
	}
	return 0;
}

GArray *stub_list_read(struct stub_list *list, const struct hotspot_vm *vm)
{
	uint64_t landmark = vm_fetch(vm, 0, VM_CALL_STUB_RETURN);

	/* The stub of the landmark is finished by the time that the interpreter is begun. */
	if (!list->variable && list->searches < SEARCH_LIMIT && landmark &&
	    vm_fetch(vm, 0, VM_CODELETS)) {
		list->variable = search(vm, landmark);
		list->searches += !vm_is_cut_off(vm);
	}
	return read_from(vm, vm_pointer(vm, list->variable), landmark);
}

bool stub_list_is_missing(const struct stub_list *list)
{
	return !list->variable && list->searches == SEARCH_LIMIT;
}
