/* The text of --help, made from the commands' own tables. */
#pragma once

#include "cmd/command.h"

void help_print_overview(struct out *out);
void help_print_command(struct out *out, const struct command *command);

/* How an option is written in help: "-F, --freq HZ". */
char *help_option_synopsis(const struct option_spec *spec);
