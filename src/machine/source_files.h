/* Finds the source files that a profiled program names, by the rules of docs/stacks.md. */
#pragma once

#include "machine/dso.h"

/* For a file whose text is to be shown. It says why it passes one over. -1 where there is none. */
int source_file_open(const struct dso_set *set, const char *path);

/* What speaks against showing a file's text. */
struct source_doubts {
	bool is_secret;
	bool is_newer; /* than the recording */
};

/* Looks in the same places, but takes the first file, whatever speaks against it. */
int source_file_find(const struct dso_set *set, const char *path, struct source_doubts *doubts);
