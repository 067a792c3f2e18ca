/* The commands and their options, as each shell's template needs them. */
#pragma once

#include <glib.h>

/* For bash, zsh or fish; NULL for another. */
GString *completion_tables(const char *shell);
