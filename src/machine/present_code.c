#include "machine/present_code.h"

#include "base/clock.h"
#include "remote/memory.h"

enum {
	LARGEST_BODY = 16 << 20
};

uint8_t *present_code_read(const struct machine *machine, const struct code_body *body)
{
	const struct process *process = machine_process(machine, body->pid);

	if (!machine->is_running || !process || process->ended || body->size > LARGEST_BODY)
		return NULL;

	const struct code_body *present =
		timeline_find(process->timeline, body->address, clock_now(), true, NULL);
	g_autofree uint8_t *bytes = g_malloc(body->size);

	return present && bodies_are_versions(present, body) &&
			       process_read(body->pid, body->address, bytes, body->size, NULL)
		       ? g_steal_pointer(&bytes)
		       : NULL;
}
