/*
 * Tries what the commands will need, as far as that leaves no trace: events are opened but never
 * enabled. Each function appends struct finding.
 */
#pragma once

#include "base/error.h"
#include "doctor/finding.h"

#include <sys/types.h>

void check_machine(GArray *findings);

/* Fails only where there is no such process. */
bool check_process(GArray *findings, pid_t pid, GError **error);
