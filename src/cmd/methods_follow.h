/* `methods --follow`: prints each body once, as soon as it is known. */
#pragma once

#include "cmd/code_source.h"
#include "record/recorder.h"

/* Both run until the processes end or the user interrupts. */
bool follow_processes(struct code_settings *settings, struct invocation *call, GError **error);
bool follow_recorder(const struct code_settings *settings, struct recorder *recorder,
		     struct invocation *call, GError **error);
