/* The text of --help, made from the commands' own tables. */
#pragma once

#include "cmd/command.h"

#define PROGRAM_SUMMARY "profiler and tracer that names and disassembles generated code"
#define PROGRAM_USAGE "COMMAND [options] [-- workload]"

void help_print_overview(struct out *out);
void help_print_command(struct out *out, const struct command *command);

/* Writes words from column `indent`, where the output already stands, and ends the line. */
void help_print_wrapped(struct out *out, const char *text, size_t indent);

/* The struct option_spec that a command's help lists, --help among them. */
GPtrArray *help_options(const struct command *command);

/* How an option is written in help: "-F, --freq HZ". */
char *help_option_synopsis(const struct option_spec *spec);
