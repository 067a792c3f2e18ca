/* The first pass over a recording, for what is not in time order: notes, and a pipe's header. */
#pragma once

#include "perfdata/header.h"
#include "perfdata/note.h"
#include "perfdata/walker.h"

/* Gets the notes that are not about the file itself. Returns false for one that is malformed. */
typedef bool note_handler(void *context, const struct note *note);

struct survey {
	struct perf_meta *meta;
	bool pipe;
	note_handler *handler;
	void *context;

	/* The findings. */
	bool has_notes;
	bool has_last_note;
};

/* Afterwards `meta` has at least one event. */
bool survey_records(struct survey *survey, struct walker walker, GError **error);
