#include "machine/dead_code.h"

#include "process/maps.h"

enum {
	FEW_MAPPINGS = 256
};

bool dead_code_is_likely(const struct process *process)
{
	return timeline_has_grown(process->timeline) ||
	       process->space.count > 2 * process->mappings_kept + FEW_MAPPINGS;
}

/* Any protection counts: a JIT may have made its code writable for a moment. */
static bool is_mapped(void *context, uint64_t start, uint64_t end)
{
	const GArray *mappings = context;

	if (!mappings || !mappings->len)
		return true;

	const struct process_mapping *all = (const struct process_mapping *)mappings->data;
	guint low = 0, high = mappings->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (all[middle].end <= start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < mappings->len && all[low].start < end;
}

struct present {
	const struct process *process;
	GArray *mappings;
};

/*
 * V8 also lists bytecode, which lies among its data, where new lines are slow to replace it. A body
 * of one byte is among the data too, but stacks refer to it: it stands for an interpreted method.
 */
static bool can_run(void *context, uint64_t start, uint64_t end)
{
	const struct present *present = context;
	const struct process *process = present->process;

	return process->pid == KERNEL_PID || address_space_find(&process->space, start) ||
	       address_space_find(&process->space, end - 1) ||
	       (end - start == 1 && is_mapped(present->mappings, start, end));
}

/* The kernel reports no unmapping, so only the process's present maps can tell. */
void dead_code_forget(struct machine *machine, struct process *process, uint64_t time)
{
	g_autoptr(GArray) mappings = process->pid == KERNEL_PID || process->ended
					     ? NULL
					     : process_mappings(process->pid, NULL);

	address_space_prune(&process->space, is_mapped, mappings);
	machine_replace_timeline(machine, process,
				 timeline_copy_since(process->timeline, time, can_run,
						     &(struct present){ process, mappings }));
	process->mappings_kept = process->space.count;
}
