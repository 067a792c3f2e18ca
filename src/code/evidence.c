#include "code/evidence.h"

#include "disasm/disasm.h"

#include <glib.h>

enum {
	LARGEST_STUDIED = 256 << 10
};

/*
 * Finds the instruction that holds an address. It fails unless execution can get there from the
 * body's start, since what follows a jump may be data.
 */
static bool instruction_at(const struct code_body *body, uint64_t address, unsigned machine,
			   struct instruction *found)
{
	if (address - body->address >= body->size || body->size > LARGEST_STUDIED ||
	    body->bytes_state < BYTES_CAPTURED)
		return false;

	scoped(disassembler) disassembler =
		disassembler_create(body->details->machine ?: machine, SYNTAX_ATT, NULL);
	g_autofree uint8_t *bytes = body_bytes(body);
	g_autofree bool *is_reached = g_new0(bool, body->size + 1);

	is_reached[0] = disassembler != NULL;
	for (size_t at = 0; body->address + at <= address;) {
		if (!is_reached[at]) {
			at++;
			continue;
		}
		disassembler_decode(disassembler, bytes + at, body->size - at, body->address + at,
				    found);
		at += found->size;
		if (body->address + at > address)
			return found->flow != FLOW_DATA;
		if (found->target - body->address < body->size)
			is_reached[found->target - body->address] = true;
		is_reached[at] |= found->flow != FLOW_JUMP && found->flow != FLOW_RETURN &&
				  found->flow != FLOW_DATA;
	}
	return false;
}

static bool allows(const struct code_body *body, uint64_t address, enum address_role role,
		   unsigned machine)
{
	uint64_t inside = address - (role == ROLE_RETURN);
	struct instruction found;

	if (!instruction_at(body, inside, machine, &found))
		return true;
	return (role != ROLE_RETURN && found.address == address) ||
	       (role != ROLE_INSTRUCTION && found.flow == FLOW_CALL &&
		found.address + found.size == inside + 1);
}

uint32_t evidence_of_instructions(const struct code_body *several, uint64_t address,
				  enum address_role role, unsigned machine)
{
	uint32_t allowed = 0;

	for (size_t i = 0; several->candidates[i]; i++)
		allowed |= (uint32_t)allows(several->candidates[i], address, role, machine) << i;
	return allowed;
}

/*
 * A method of C1 or C2 is mostly called some way past its start, and so may be called at the very
 * address at which a rival began.
 */
static bool has_inner_entry(const struct code_body *body)
{
	return body->tier >= TIER_C1 && body->tier <= TIER_C2_OSR;
}

uint32_t evidence_of_caller(const struct code_body *several, const struct code_body *caller,
			    uint64_t return_address, unsigned machine)
{
	struct instruction call;
	uint32_t called = 0;

	if (!instruction_at(caller, return_address - 1, machine, &call) || call.flow != FLOW_CALL ||
	    call.address + call.size != return_address)
		return UINT32_MAX;
	for (size_t i = 0; several->candidates[i]; i++) {
		if (has_inner_entry(several->candidates[i]))
			return UINT32_MAX;
		called |= (uint32_t)(several->candidates[i]->address == call.target) << i;
	}
	return called ?: UINT32_MAX;
}
