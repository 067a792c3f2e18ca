#include "unwind/generated.h"

#include "runtime/hotspot/frame.h"
#include "unwind/cfi.h"

#include <glib.h>

/* Words of an interpreter frame, from where the frame pointer points. */
enum {
	WORD = 8,
	INTERPRETER_CALLER_SP = -1 * WORD,
	INTERPRETER_METHOD = -3 * WORD,
};

static const struct rule *from_bytes(const struct bare_code *code,
				     const struct processor *processor, struct arena *arena,
				     const struct rule *rule)
{
	if (!code->bytes)
		return rule;
	rule = processor->from_prologue(processor, arena, code, rule);
	return processor->from_epilogue(processor, arena, code, rule);
}

/*
 * An UNWINDING_INFO record: three sizes, then .eh_frame and its header. The header comes last,
 * except from LLVM, and the whole is laid out as if it followed the code.
 */
static struct rule *jitdump_rule(const struct sighting *body, const struct bare_code *code,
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

static const struct rule *interpreter_rule(const struct bare_code *code,
					   const struct processor *processor, struct arena *arena)
{
	uint8_t fp = processor->fp;
	const struct rule *rule =
		rule_guess(arena, NULL, { REGISTER_CFA, fp, true, .offset = INTERPRETER_CALLER_SP },
			   { REGISTER_PC, fp, true, .offset = WORD }, { fp, fp, true },
			   { REGISTER_METHOD, fp, true, .offset = INTERPRETER_METHOD });

	if (code->interrupted && processor->entering_interpreter)
		return processor->entering_interpreter(arena, rule);
	return rule;
}

static const struct rule *hotspot_rule(const struct sighting *body, struct bare_code *code,
				       const struct processor *processor, struct arena *arena,
				       const struct rule *frame_pointer)
{
	struct cursor cur = cursor_over(body->details->unwind, body->details->unwind_size);
	struct hotspot_frame frame;

	cursor_copy(&cur, &frame, sizeof(frame));
	if (frame.kind == HOTSPOT_FRAME_INTERPRETER)
		return interpreter_rule(code, processor, arena);

	const struct rule *rule = frame.kind == HOTSPOT_FRAME_STUB ? frame_pointer : NULL;
	bool built = frame.size && frame.size < INT32_MAX &&
		     (!code->interrupted || (int64_t)code->at >= frame.complete_offset);

	/* Where the code is between frames, the return address is on top. */
	if (code->interrupted)
		rule = processor->at_entry(processor, arena, rule);
	if (built)
		rule = rule_guess(arena, rule,
				  { REGISTER_CFA, processor->sp, .offset = (int32_t)frame.size },
				  { REGISTER_PC, REGISTER_CFA, true, .offset = -WORD },
				  { processor->fp, REGISTER_CFA, true, .offset = -2 * WORD });
	if (!code->bytes || !code->interrupted)
		return rule;
	code->entry = frame.entry_offset;
	if (frame.size && (!built || frame.complete_offset < 0))
		rule = processor->from_prologue(processor, arena, code, rule);
	return processor->from_epilogue(processor, arena, code, rule);
}

const struct rule *generated_rule(const struct sighting *body, struct bare_code code,
				  const struct processor *processor, struct arena *arena,
				  const struct rule *frame_pointer)
{
	if (body->origin == ORIGIN_HOTSPOT && body->details && body->details->unwind_size)
		return hotspot_rule(body, &code, processor, arena, frame_pointer);

	const struct rule *studied = from_bytes(&code, processor, arena, frame_pointer);
	struct rule *told = body->origin == ORIGIN_JITDUMP && body->details
				    ? jitdump_rule(body, &code, processor, arena)
				    : NULL;

	if (!told)
		return studied;
	/* Runtimes write these by hand, and not always for every instruction. */
	told->kind = RULE_GUESS;
	told->fallback = studied;
	return told;
}

bool generated_lacks_frame_pointer(const struct code_body *body, const struct processor *processor)
{
	struct cursor cur = cursor_over(body->details->unwind, body->details->unwind_size);
	struct hotspot_frame frame = { 0 };

	cursor_copy(&cur, &frame, sizeof(frame));
	if (body->origin != ORIGIN_HOTSPOT || frame.kind != HOTSPOT_FRAME_COMPILED ||
	    frame.complete_offset <= 0 || body->bytes_state < BYTES_CAPTURED)
		return false;

	g_autofree uint8_t *bytes = body_bytes(body);
	struct bare_code code = { bytes, body->size, frame.entry_offset,
				  (size_t)frame.complete_offset, true };
	struct arena arena = { 0 };
	const struct rule *rule = processor->from_prologue(processor, &arena, &code, NULL);
	bool lacks = rule && rule->recoveries[0].base == processor->sp;

	arena_deinit(&arena);
	return lacks;
}
