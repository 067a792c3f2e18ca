/* Fits a table's columns to the screen, and draws its lines in them. */
#pragma once

#include "view/browser/outline.h"
#include "view/browser/pen.h"
#include "view/browser/scroll.h"
#include "view/report_text.h"

struct columns {
	const struct table *table;
	const struct report_style *style;
	/*
	 * The width of each sort key's column. It only grows, so that a live table does not jump
	 * about.
	 */
	int wanted[SORT_KEY_COUNT];
	int widths[SORT_KEY_COUNT];
};

/* Draws the titles, after making room for the lines that are on the screen. */
void columns_begin(struct columns *columns, const struct outline *outline,
		   const struct scroll *scroll, struct pen *pen);

/* Names lose their first `shift` columns. */
void columns_draw_line(const struct columns *columns, const struct outline *outline, int index,
		       int shift, struct pen *pen);
