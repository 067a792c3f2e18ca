#include "lib/callee.h"

#include "disasm/stubs.h"
#include "remote/memory.h"

/* Runtimes put up to three stubs in a row: an entry point, a call counter and a far jump. */
#define STUB_LIMIT 8

static bool read_memory(pid_t pid, uint64_t address, void *buffer, size_t size, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (process_read(pid, address, buffer, size, &cause))
		return true;
	if (!error_is(cause, ERROR_FAILED))
		g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}

/* Where the stub at an address goes, or 0. */
static uint64_t follow_stub(const struct inspection *inspection, uint64_t address, GError **error)
{
	const struct process_mapping *mapping = inspection_mapping(inspection, address);
	pid_t pid = inspection_pid(inspection);
	uint8_t bytes[LONGEST_STUB];
	struct stub_jump jump;
	uint64_t target;

	/* In a file it is a function. A method that is not compiled yet leads to one. */
	if (!mapping || !path_is_anonymous(mapping->path))
		return 0;

	size_t size = MIN(sizeof(bytes), mapping->end - address);

	if (!read_memory(pid, address, bytes, size, error) ||
	    !disasm_stub_jump(disasm_native_machine(), bytes, size, address, &jump))
		return 0;
	if (!jump.through_memory)
		return jump.address;
	return read_memory(pid, jump.address, &target, sizeof(target), error) ? target : 0;
}

const struct code_body *callee_of(struct inspection *inspection, uint64_t pointer, GError **error)
{
	for (unsigned stubs = 0; pointer && stubs <= STUB_LIMIT; stubs++) {
		const struct code_body *body = inspection_find(inspection, pointer);

		if (body && body->tier != TIER_STUB)
			return body;
		pointer = follow_stub(inspection, pointer, error);
	}
	return NULL;
}
