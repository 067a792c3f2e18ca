/* A quick guess at what code calls, for when decoding it would cost too much. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void target_handler(void *context, uint64_t target);

/*
 * Reports every address that could be the target of a call or a far jump in these bytes. Nothing is
 * decoded, so some of them are the chance meaning of other instructions' bytes.
 */
void disasm_guess_targets(unsigned machine, const uint8_t *bytes, size_t size, uint64_t address,
			  target_handler *handler, void *context);

/* The same for the variables that x86-64 code reaches relative to its own address. */
void disasm_guess_variables(unsigned machine, const uint8_t *bytes, size_t size, uint64_t address,
			    target_handler *handler, void *context);
