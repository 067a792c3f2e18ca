/*
 * Changing tracefs settings so that they can be put back, by us or by whoever finds the journal
 * after we have died. A journal is a file with a line for each setting of the top level: its name
 * and the words that restore it. A line is written before its setting changes.
 */
#pragma once

#include "base/error.h"

struct tracefs_instance;

/* A file's text without the white space around it. NULL with errno on failure. */
char *setting_read(struct tracefs_instance *instance, const char *file);

/*
 * Replaces a setting with `words`, which ends with NULL; none clears a list. On failure errno says
 * why, and `*refused`, unless NULL, is the word that the kernel refused, or NULL for the file.
 */
bool setting_write(struct tracefs_instance *instance, const char *file, const char *const *words,
		   const char **refused);

/* Notes the present value of a setting. */
bool journal_keep(int journal, struct tracefs_instance *top, const char *file, GError **error);

/* Puts back every setting, last first, and then empties the journal unless one failed. */
bool journal_replay(int journal, struct tracefs_instance *top, GError **error);
