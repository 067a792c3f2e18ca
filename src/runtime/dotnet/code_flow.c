#include "runtime/dotnet/code_flow.h"

#include "runtime/dotnet/delegate_code.h"

#include <Zydis/Zydis.h>

static struct step step_of(const ZydisDecodedInstruction *decoded, uint32_t offset)
{
	struct step step = { offset };
	bool is_direct = decoded->raw.imm[0].is_relative;

	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		step.kind = STEP_BRANCH;
		break;
	case ZYDIS_CATEGORY_UNCOND_BR:
		step.kind = is_direct ? STEP_JUMP : STEP_END;
		break;
	case ZYDIS_CATEGORY_CALL:
		step.kind = STEP_CALL;
		break;
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_INTERRUPT:
		step.kind = STEP_END;
		return step;
	default:
		return step;
	}
	step.has_target = decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE;
	step.is_indirect = !is_direct;
	step.target = (int64_t)offset + decoded->length +
		      (is_direct ? decoded->raw.imm[0].value.s : decoded->raw.disp.value);
	return step;
}

GArray *code_flow_steps(struct cursor body)
{
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (uint32_t offset = 0; cursor_remaining(&body); offset += decoded.length) {
		if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, body.at,
								cursor_remaining(&body), &decoded)))
			return NULL;

		struct step step = step_of(&decoded, offset);

		g_array_append_val(steps, step);
		cursor_bytes(&body, decoded.length);
	}
	return g_steal_pointer(&steps);
}

/* A call goes to the method's entry stub, or through that stub's data, where the id comes next. */
uint64_t code_flow_callee(struct remote_reader *reader, uint64_t address, const struct step *call)
{
	uint64_t target = address + (uint64_t)call->target;

	if (!call->has_target)
		return 0;
	return call->is_indirect ? remote_word(reader, target + sizeof(uint64_t))
				 : delegate_code_method(reader, target);
}
