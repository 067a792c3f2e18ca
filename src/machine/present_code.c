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

	const struct sighting *present =
		timeline_sighting(process->timeline, body->address, clock_now());
	bool is_still_there = present && !body->candidates && present->address == body->address &&
			      present->size == body->size && present->seen == body->seen &&
			      strcmp(present->symbol, body->symbol) == 0;
	g_autofree uint8_t *bytes = g_malloc(body->size);

	return is_still_there && process_read(body->pid, body->address, bytes, body->size, NULL)
		       ? g_steal_pointer(&bytes)
		       : NULL;
}
