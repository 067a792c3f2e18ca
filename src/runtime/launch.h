/*
 * The command and environment of a workload, changed so that its runtimes name their code. Only
 * settings that leave a program's behaviour and output as they are belong here.
 */
#pragma once

#include "base/scoped.h"

#include <stdbool.h>
#include <sys/types.h>

struct jit_launch {
	char **argv;
	char **envp;
	char *folder; /* see jit_launch_folder() */
	pid_t pid;    /* the workload's, once it is forked */
};

/* Starts from our own environment, and lets every runtime prepare. */
struct jit_launch *jit_launch_create(char *const *argv);

/* Removes the folder with all that is in it. */
void jit_launch_destroy(struct jit_launch *launch);
DEFINE_SCOPED(jit_launch, jit_launch_destroy)

const char *jit_launch_getenv(const struct jit_launch *launch, const char *name);
void jit_launch_setenv(struct jit_launch *launch, const char *name, const char *value);

/* Makes this the command's word with that index. 1 is its first argument. */
void jit_launch_insert(struct jit_launch *launch, unsigned index, const char *word);

/* A temporary folder for this run, made on first use; NULL where none can be made. */
const char *jit_launch_folder(struct jit_launch *launch);

/* Puts `first` before a variable's value, with the separator if the value is not empty. */
void jit_launch_prepend(struct jit_launch *launch, const char *name, const char *first,
			const char *separator);

/* Whether a variable has reached a process, whose environment this is, as the launch set it. */
bool jit_launch_was_kept(const struct jit_launch *launch, char **envp, const char *name);

/* How often a setting occurs in a text, which may be NULL, or in all words of a list. */
unsigned count_in_text(const char *text, const char *wanted);
unsigned count_in_words(char **words, const char *wanted);
