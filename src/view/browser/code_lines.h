/* A listing as lines of the screen: its instructions, with source lines between them. */
#pragma once

#include "view/browser/pen.h"
#include "view/listing_text.h"

struct code_line_ref {
	int row;
	bool is_source; /* it stands before that row */
};

/* A zeroed struct is an empty one. */
struct code_lines {
	struct listing *listing; /* or NULL */
	struct code_line_ref *lines;
	int count;
	bool full_addresses; /* otherwise they are offsets in the function */
};

/* Takes over the listing, which may be NULL, in place of the one that it had. */
void code_lines_set(struct code_lines *lines, struct listing *listing, bool with_source,
		    bool full_addresses);

/* The row of a line, which for a source line is the one after it. */
const struct listing_row *code_lines_row(const struct code_lines *lines, int index);

/* The line of the instruction that holds an address, or else of the nearest. */
int code_lines_find(const struct code_lines *lines, uint64_t address);

/*
 * The line of the next cooler instruction after line `from`, or with a `step` of -1 the next
 * hotter; round and round. From -1, that is the hottest. -1 where none has samples.
 */
int code_lines_next_hot(const struct code_lines *lines, int from, int step);

/* The next line after `from`, round and round, that has the text in it; or -1. */
int code_lines_search(const struct code_lines *lines, int from, const char *text);

void code_lines_draw(const struct code_lines *lines, int index, const struct listing_style *style,
		     int shift, struct pen *pen);
