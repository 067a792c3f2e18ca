/* What a command is. Each has one file here, and one row in commands.c. */
#pragma once

#include "base/notices.h"
#include "base/out.h"
#include "cmd/options.h"

/* What a running command is given. */
struct invocation {
	char **argv;		 /* the whole command line */
	char **words;		 /* what is left of it after the options; ends with NULL */
	struct out *out;	 /* standard output, flushed after the command returns */
	struct notices *notices; /* printed on standard error */
	int status;		 /* the exit status on success: a workload's, or 0 */
};

struct example {
	const char *command;
	const char *purpose;
};

struct command {
	const char *name;
	const char *summary;		/* one line, in lower case */
	const char *usage;		/* what follows the name */
	const char *description;	/* a paragraph or two */
	const struct example *examples; /* ends with a NULL command */
	struct option_syntax syntax;
	/* The settings start as a copy of `defaults`, or zeroed where that is NULL. */
	size_t settings_size;
	const void *defaults;
	void (*release)(void *settings); /* frees what the options allocated; may be NULL */
	/* On failure the error is printed, and its code picks the exit status. */
	bool (*run)(void *settings, struct invocation *call, GError **error);
};

/* Every command, in the order of the help text; ends with NULL. */
extern const struct command *const commands[];

/* Prints "jitlens: TEXT" on standard error, escaped line by line. It is a notice_handler. */
void command_complain(void *unused, const char *text);

/* Parses `args`, the words after the command's name, runs it and gives the exit status. */
int command_main(const struct command *command, char **argv, char **args);

/* For a command that takes no plain words. */
bool command_refuse_words(const struct invocation *call, GError **error);
