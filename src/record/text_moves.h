/*
 * Notices when a recorded process moves a file's machine code to anonymous memory (see
 * remote/moved_text.h). It then adds records that map the file there again, so every reader, perf
 * too, has the file's names, lines and unwind tables.
 */
#pragma once

#include "record/mapped_files.h"

struct text_moves_setup {
	struct machine *machine;
	struct jit_capture *jit_capture;
	struct mapped_files *files;
	const struct recorded_event *tracker; /* the event that the new records belong to */
};

struct text_moves;

struct text_moves *text_moves_create(const struct text_moves_setup *setup);
void text_moves_destroy(struct text_moves *moves);

/* Renews the time that may be spent on comparing. */
void text_moves_begin_round(struct text_moves *moves);

/* Takes each record but the samples, before the machine does. */
void text_moves_see(struct text_moves *moves, const struct perf_record *record);

/*
 * Appends the records that are due, with this time. Call it after the machine has taken each record
 * that text_moves_see() has, and in every round, since a program may still be copying.
 */
void text_moves_check(struct text_moves *moves, uint64_t time, GByteArray *records);
