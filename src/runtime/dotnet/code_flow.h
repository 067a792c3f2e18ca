/* Where each x86-64 instruction of a body leads. */
#pragma once

#include "base/cursor.h"
#include "remote/reader.h"

enum step_kind {
	STEP_PLAIN,
	STEP_BRANCH,
	STEP_JUMP,
	STEP_END, /* a return, a trap, or a jump to a place that is not known */
	STEP_CALL,
};

struct step {
	uint32_t offset;
	enum step_kind kind;
	bool has_target;
	bool is_indirect; /* the target is a word that holds the address */
	int64_t target;	  /* from the start of the body */
};

/* An array of the instructions, or NULL where one cannot be decoded. */
GArray *code_flow_steps(struct cursor body);

/* What may be the id of the method that a step calls, or 0. `address` is that of the body. */
uint64_t code_flow_callee(struct remote_reader *reader, uint64_t address, const struct step *call);
