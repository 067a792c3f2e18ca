/*
 * Keeps the names of one process's V8 code up to date. Code is looked up when a sample asks for it.
 *
 * Nothing announces that the collector has moved or freed code. So code that samples keep asking
 * for is checked again from time to time, all of it together. Where it has changed meanwhile, the
 * samples since the last check may be of either the old code or the new.
 */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/layout.h"

struct v8_survey;

struct v8_survey *v8_survey_create(const struct jit_target *target, const struct v8_layout *layout);
void v8_survey_destroy(struct v8_survey *survey);

/* As in struct runtime. */
void v8_survey_sampled(struct v8_survey *survey, const struct jit_poll *poll, uint64_t address);
void v8_survey_interpreted(struct v8_survey *survey, const struct jit_poll *poll,
			   uint64_t bytecode);
bool v8_survey_poll(struct v8_survey *survey, const struct jit_poll *poll);
