#include "cmd/command.h"

extern const struct command ftrace_command;

const struct command *const commands[] = {
	&ftrace_command,
	NULL,
};
