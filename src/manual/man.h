/* Manual pages in roff. */
#pragma once

#include "cmd/command.h"

/* A command's page, or the program's for NULL. `documents` is where docs/ is installed. */
GString *man_page(const struct command *command, const char *documents);
