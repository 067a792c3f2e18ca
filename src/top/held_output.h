/* Keeps a workload off the terminal while a full-screen view has it, and shows its output after. */
#pragma once

#include "base/error.h"
#include "base/scoped.h"

struct held_output;

/*
 * Until held_output_forked(), our own standard streams that are terminals are the workload's: it
 * reads nothing from one, and what it writes is held.
 */
struct held_output *held_output_create(GError **error);

/* Prints what was held. */
void held_output_destroy(struct held_output *held);
DEFINE_SCOPED(held_output, held_output_destroy)

/* Gives us our streams back, and starts a thread that takes in what the workload writes. */
void held_output_forked(struct held_output *held);
