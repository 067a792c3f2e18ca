/* What an export calls its recording. Arguments can hold secrets, so they are left out. */
#pragma once

#include "profile/filtered_profile.h"

/*
 * For g_free(): the recorded program and its script, jar or main class, or with `arguments` the
 * whole command; all without folders. Where no command is known, it is the heaviest thread's name.
 */
char *export_title(const struct filtered_profile *filtered, bool arguments);
