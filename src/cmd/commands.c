#include "cmd/command.h"

const struct command *const commands[] = {
	NULL,
};
