/* Any JIT that lists its code for a debugger, through GDB's interface. All that use LLVM can. */
#include "runtime/gdbjit/list.h"
#include "runtime/gdbjit/object.h"
#include "runtime/gdbjit/search.h"

enum {
	MOST_LISTS = 16
};

struct debugger_interface {
	const struct jit_target *target;
	struct gdb_search *search;
	size_t count;
	struct gdb_list *lists[MOST_LISTS];
};

static void mapped(void *state, const struct process_mapping *mapping)
{
	struct debugger_interface *interface = state;

	if (!path_is_anonymous(mapping->path))
		gdb_search_renew(interface->search);
}

static void *attach(const struct jit_target *target, const struct process_mapping *mapping)
{
	if (!path_is_anonymous(mapping->path))
		return NULL;
	return g_memdup2(&(struct debugger_interface){ target, gdb_search_create(target) },
			 sizeof(struct debugger_interface));
}

static bool poll_lists(void *state, const struct jit_poll *poll)
{
	struct debugger_interface *interface = state;
	const struct jit_target *target = interface->target;
	bool finished = true;

	/* The search would only cost time where a runtime is read in a way of its own. */
	while (!target->has_own_reader && !gdb_search_is_over(interface->search)) {
		uint64_t descriptor = gdb_search_next(interface->search);

		if (descriptor && interface->count < MOST_LISTS)
			interface->lists[interface->count++] =
				gdb_list_create(target->reader, descriptor);
		if (budget_is_spent(poll->budget)) {
			finished = false;
			break;
		}
	}
	for (size_t i = 0; i < interface->count; i++)
		finished &= gdb_list_poll(interface->lists[i], poll);
	return finished;
}

static bool needs_no_map(const void *state)
{
	const struct debugger_interface *interface = state;
	const struct runtime *recognised = interface->target->recognised;

	for (size_t i = 0;
	     recognised && recognised->map_setting.fills_debuggers_list && i < interface->count;
	     i++) {
		if (gdb_list_is_used(interface->lists[i]))
			return true;
	}
	return false;
}

static void detach(void *state)
{
	struct debugger_interface *interface = state;

	for (size_t i = 0; i < interface->count; i++)
		gdb_list_destroy(interface->lists[i]);
	gdb_search_destroy(interface->search);
	g_free(interface);
}

const struct runtime gdbjit_runtime = {
	.attach = attach,
	.mapped = mapped,
	.poll = poll_lists,
	.needs_no_map = needs_no_map,
	.detach = detach,
	.origin = ORIGIN_GDB_JIT,
	.frame_rule = gdb_frame_rule,
};
