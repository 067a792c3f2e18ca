#include "runtime/v8/frames.h"

#include "unwind/frame_chain.h"

enum {
	FRAME_BYTECODE = -32,
	FRAME_OFFSET = -40,
};

/*
 * The frame also holds the closure, but the collector moves and frees those within milliseconds.
 * The bytecode lasts, so it is the function's identity.
 */
static const struct rule *interpreter_rule(const struct processor *processor, struct arena *arena)
{
	const uint8_t fp = processor->fp;

	return rule_guess(arena, NULL, { REGISTER_CFA, fp, .offset = 16 },
			  { REGISTER_PC, fp, true, .offset = 8 }, { fp, fp, true },
			  { REGISTER_FUNCTION, fp, true, .offset = FRAME_BYTECODE },
			  { REGISTER_POSITION, fp, true, .offset = FRAME_OFFSET });
}

static bool is_bytecode_handler(const char *symbol)
{
	return g_str_has_prefix(symbol, "Builtins_") && g_str_has_suffix(symbol, "Handler");
}

const struct rule *v8_native_rule(const char *symbol, bool interrupted, const struct rule *usual,
				  const struct processor *processor, struct arena *arena)
{
	if (!interrupted && strcmp(symbol, "Builtins_InterpreterEntryTrampoline") == 0 &&
	    rule_follows_frame_pointer(usual, processor))
		return interpreter_rule(processor, arena);
	if (!is_bytecode_handler(symbol))
		return usual;

	struct rule *rule =
		rule_create(arena, usual->kind, usual->recoveries, usual->count, usual->fallback);

	rule->runs_for_caller = true;
	return rule;
}

/* The frame has the offset from the bytecode's tagged pointer, as a small integer. */
uint32_t v8_position(const struct sighting *function, const struct interpreter_frame *frame)
{
	uint32_t offset = (uint32_t)(frame->position >> 32), first = 0;

	if (function->details && function->details->unwind_size == sizeof(first))
		memcpy(&first, function->details->unwind, sizeof(first));
	return first && offset >= first && !frame->interrupted ? offset - first : NO_POSITION;
}
