#include "runtime/hotspot/unwind.h"

#include "runtime/hotspot/frame.h"

#include <elf.h>

/* Words of an interpreter's frame, from where the frame pointer points. */
enum {
	WORD = 8,
	INTERPRETER_CALLER_SP = -1 * WORD,
	INTERPRETER_METHOD = -3 * WORD,
	X86_INTERPRETER_BYTECODE = -8 * WORD,
};

/* DWARF's numbers for registers of x86-64. */
enum {
	RAX = 0,
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R13 = 13,
};

/*
 * Until the interpreter has built a frame, r13 is the caller's stack pointer, rbx is the method,
 * and the return address is in the frame, on top of the stack or in rax. Afterwards r13 points to
 * bytecode, which makes all three guesses implausible.
 */
static const struct rule *entering_x86_interpreter(struct arena *arena,
						   const struct rule *otherwise)
{
	const struct recovery cfa = { REGISTER_CFA, R13 }, method = { REGISTER_FUNCTION, RBX };

	otherwise = rule_guess(arena, otherwise, cfa, method, { REGISTER_PC, RAX });
	otherwise = rule_guess(arena, otherwise, cfa, method, { REGISTER_PC, RSP, true });
	return rule_guess(arena, otherwise, cfa, method, { REGISTER_PC, RBP, true, .offset = WORD },
			  { RBP, RBP, true });
}

/* On x86-64 the pointer to the present bytecode is in r13, and is saved in the frame for a call. */
static const struct rule *interpreter_rule(const struct bare_code *code,
					   const struct processor *processor, struct arena *arena)
{
	uint8_t fp = processor->fp;
	bool is_x86 = processor->machine == EM_X86_64;
	const struct recovery running = { REGISTER_POSITION, R13 };
	const struct recovery saved = { REGISTER_POSITION, fp, true,
					.offset = X86_INTERPRETER_BYTECODE };
	const struct recovery recoveries[] = {
		{ REGISTER_CFA, fp, true, .offset = INTERPRETER_CALLER_SP },
		{ REGISTER_PC, fp, true, .offset = WORD },
		{ fp, fp, true },
		{ REGISTER_FUNCTION, fp, true, .offset = INTERPRETER_METHOD },
		code->interrupted ? running : saved,
	};
	const struct rule *rule = rule_create(arena, RULE_GUESS, recoveries,
					      G_N_ELEMENTS(recoveries) - !is_x86, NULL);

	return is_x86 && code->interrupted ? entering_x86_interpreter(arena, rule) : rule;
}

const struct rule *hotspot_frame_rule(const struct sighting *body, struct bare_code code,
				      const struct processor *processor, struct arena *arena,
				      const struct rule *frame_pointer)
{
	struct cursor cur = cursor_over(body->details->unwind, body->details->unwind_size);
	struct hotspot_frame frame;

	cursor_copy(&cur, &frame, sizeof(frame));
	if (frame.kind == HOTSPOT_FRAME_INTERPRETER)
		return interpreter_rule(&code, processor, arena);

	const struct rule *rule = frame.kind == HOTSPOT_FRAME_STUB ? frame_pointer : NULL;
	bool built = frame.size && frame.size < INT32_MAX &&
		     (!code.interrupted || (int64_t)code.at >= frame.complete_offset);

	/* Where the code is between frames, the return address is on top. */
	if (code.interrupted)
		rule = processor->at_entry(processor, arena, rule);
	if (built)
		rule = rule_guess(arena, rule,
				  { REGISTER_CFA, processor->sp, .offset = (int32_t)frame.size },
				  { REGISTER_PC, REGISTER_CFA, true, .offset = -WORD },
				  { processor->fp, REGISTER_CFA, true, .offset = -2 * WORD });
	if (!code.bytes || !code.interrupted)
		return rule;
	code.entry = frame.entry_offset;
	if (frame.size && (!built || frame.complete_offset < 0))
		rule = processor->from_prologue(processor, arena, &code, rule);
	return processor->from_epilogue(processor, arena, &code, rule);
}

uint32_t hotspot_position(const struct sighting *function, const struct interpreter_frame *frame)
{
	struct hotspot_bytecode bytecode = { 0 };

	/*
	 * A call to a stub or to native code need not save the pointer, so it may be an older one.
	 */
	if (!function->details ||
	    !(frame->interrupted || (frame->callee && frame->callee->tier != TIER_STUB)))
		return NO_POSITION;

	struct cursor cur = cursor_over(function->details->unwind, function->details->unwind_size);

	cursor_copy(&cur, &bytecode, sizeof(bytecode));

	uint64_t offset = frame->position - bytecode.address;

	return offset < MIN(bytecode.size, NO_POSITION) ? (uint32_t)offset : NO_POSITION;
}

bool hotspot_lacks_frame_pointer(const struct code_body *body, const struct processor *processor)
{
	struct cursor cur = cursor_over(body->details->unwind, body->details->unwind_size);
	struct hotspot_frame frame = { 0 };

	cursor_copy(&cur, &frame, sizeof(frame));
	if (frame.kind != HOTSPOT_FRAME_COMPILED || frame.complete_offset <= 0 ||
	    body->bytes_state < BYTES_CAPTURED)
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
