#include "runtime/jitdump/unwind.h"

#include "unwind/cfi.h"

/*
 * An UNWINDING_INFO record: three sizes, then .eh_frame and its header. The header comes last,
 * except from LLVM, and the whole is laid out as if it followed the code.
 */
static struct rule *recorded_rule(const struct sighting *body, const struct bare_code *code,
				  const struct processor *processor, struct arena *arena)
{
	struct cursor cur = cursor_over(body->details->unwind, body->details->unwind_size);
	uint64_t size = cursor_u64(&cur), header_size = cursor_u64(&cur);
	uint64_t base = body->address + (body->size + UINT64_C(7)) / 8 * 8;

	cursor_u64(&cur);
	if (size <= header_size || size > cursor_remaining(&cur))
		return NULL;
	/* A header starts with its version, 1; .eh_frame with a length, which is even. */
	if (cur.at[0] == 1)
		cursor_bytes(&cur, header_size);

	struct rule *rule =
		cfi_rule_in_bytes(cursor_slice(&cur, size - header_size), base,
				  body->address + code->at - !code->interrupted, processor, arena);

	return rule && rule->kind == RULE_CERTAIN ? rule : NULL;
}

const struct rule *jitdump_frame_rule(const struct sighting *body, struct bare_code code,
				      const struct processor *processor, struct arena *arena,
				      const struct rule *frame_pointer)
{
	struct rule *rule = recorded_rule(body, &code, processor, arena);

	if (!rule)
		return NULL;
	/* Runtimes write these records by hand, and not always for every instruction. */
	rule->kind = RULE_GUESS;
	rule->fallback = rule_from_bytes(processor, arena, &code, frame_pointer);
	return rule;
}
