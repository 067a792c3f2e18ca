/*
 * Keeps the names of one process's V8 code up to date. Code is looked up when a sample asks for it,
 * and again when one asks after a full collection. Samples from around a collection that has moved
 * or freed their code get no name.
 */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/layout.h"

struct v8_survey;

struct v8_survey *v8_survey_create(const struct jit_target *target, const struct v8_layout *layout,
				   const struct v8_builtins *builtins);
void v8_survey_destroy(struct v8_survey *survey);

/* As in struct runtime. An interpreted function is asked for by the address of its bytecode. */
void v8_survey_begin_turn(struct v8_survey *survey, const struct jit_poll *poll);
void v8_survey_ask(struct v8_survey *survey, const struct jit_poll *poll, uint64_t address,
		   bool is_bytecode);
bool v8_survey_poll(struct v8_survey *survey, const struct jit_poll *poll);
bool v8_survey_is_current(struct v8_survey *survey, uint64_t address);
