/* The kernel's eBPF programs, as one more origin of generated code. Reading them needs root. */
#pragma once

#include "base/error.h"
#include "code/sighting.h"

/* The lowest id of a loaded program above `id`. 0 where there is none, or on failure. */
uint32_t bpf_program_after(uint32_t id, GError **error);

bool bpf_program_is_loaded(uint32_t id);

/*
 * Reports a program's functions, each under its name in kallsyms and dated by the program's load on
 * CLOCK_MONOTONIC; with `detailed`, with their machine code and source lines. It reports nothing
 * for a program that has gone or that the kernel interprets, and fails where addresses are hidden.
 */
bool bpf_program_report(uint32_t id, bool detailed, const struct sighting_sink *sink,
			GError **error);
