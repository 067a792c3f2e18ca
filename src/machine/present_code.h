/* For a machine that is the running one: code that no sample has caused to be copied. */
#pragma once

#include "machine/machine.h"

/* A body's bytes as they are now, for g_free(). NULL unless it is still in its place. */
uint8_t *present_code_read(const struct machine *machine, const struct code_body *body);
