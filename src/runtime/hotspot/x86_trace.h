/*
 * Runs x86-64 code on symbols instead of numbers, to learn what it does with the stack. The JVM's
 * stubs move their return address around, so their frames cannot be told from a prologue alone.
 */
#pragma once

#include "unwind/processor.h"
#include "unwind/x86.h"

enum {
	WORD = 8,
	BASE_UNKNOWN = 0xff,
	TRACE_SLOTS = 16,
};

/*
 * What a register had when the trace began, plus an offset; or with `loaded`, the word that was at
 * that address. Higher bases stand for what the stack pointer was after it moved by an unknown
 * amount.
 */
struct symbolic {
	uint8_t base;
	bool loaded;
	int32_t offset;
};

struct trace {
	size_t at; /* the next instruction */
	struct symbolic registers[X86_REGISTER_COUNT];
	struct trace_slot {
		struct symbolic address, content;
	} slots[TRACE_SLOTS];
	uint8_t slot_count;
	uint8_t new_bases;
	bool is_aligned; /* it began with a call from a stack that was aligned to 16 bytes */
};

enum flow_kind {
	FLOW_ON,
	FLOW_CALL,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_TRAP, /* or an instruction that cannot be decoded */
};

struct flow {
	enum flow_kind kind;
	size_t target; /* of a call, a branch or a jump; at least the code's size where it is
			  outside */
	bool is_leave;
	bool is_x87;
};

struct trace trace_begin(size_t at);

/* Runs one instruction, and goes on to the one after it in memory. A call is taken to return. */
struct flow trace_step(struct trace *trace, const struct bare_code *code);

/* The word at an address. */
struct symbolic trace_load(const struct trace *trace, struct symbolic address);

/* Follows the word at an address from now on, wherever it is moved. Gives that word. */
struct symbolic trace_follow(struct trace *trace, struct symbolic address);

/* Where to look for a way through the code. */
struct trace_search {
	/* Ends each path for which it holds; may be NULL. */
	bool (*is_beyond)(const struct trace *trace);
	/* Code that no path leads to is another entry, which begins in the same state. */
	bool has_more_entries;
};

/* Takes the trace along some path to `code->at`, and gives whether there is one. */
bool trace_reach(struct trace *trace, const struct bare_code *code, struct trace_search search);

/* What makes up a caller's frame, as it was when the trace began. */
struct traced_caller {
	struct symbolic sp, pc, fp;
};

/* The rule that finds those where the trace has left them, or NULL where they are lost. */
const struct rule *trace_rule(const struct trace *trace, struct traced_caller caller,
			      bool interrupted, struct arena *arena);

static inline struct symbolic symbolic_plus(struct symbolic value, int64_t amount)
{
	int64_t sum = value.offset + (int64_t)(int32_t)amount;

	if (value.loaded || amount != (int32_t)amount || sum != (int32_t)sum)
		return (struct symbolic){ BASE_UNKNOWN };
	return (struct symbolic){ value.base, false, (int32_t)sum };
}
