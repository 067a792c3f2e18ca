#include "cmd/command.h"

extern const struct command ftrace_command;
extern const struct command list_command;
extern const struct command stat_command;

const struct command *const commands[] = {
	&stat_command,
	&list_command,
	&ftrace_command,
	NULL,
};
