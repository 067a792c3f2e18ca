/* Draws one line of the screen from left to right. Any text is safe: it is escaped and clipped. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum ink {
	INK_PLAIN,
	INK_STRONG,
	INK_FAINT,
	INK_HOT,
	INK_WARM,
	INK_SOURCE,
	INK_GENERATED,
};

struct pen {
	int y;
	int x;
	int end;
	bool inverted;
};

struct screen_size {
	int width;
	int height;
};

/* Clears the screen, for pens to fill it. */
struct screen_size screen_begin(void);

/* Shows what was drawn, with the cursor where `caret` stands, or hidden for NULL. */
void screen_finish(const struct pen *caret);

bool screen_is_unicode(void);

/* An inverted line is so from edge to edge. */
struct pen pen_at(int y, bool inverted);

/* Text that does not fit ends with a mark. */
void pen_text(struct pen *pen, enum ink ink, const char *text);
void pen_printf(struct pen *pen, enum ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Takes exactly `width` columns, and leaves out the text's first `shift`. */
void pen_cell(struct pen *pen, enum ink ink, const char *text, int width, int shift);

/* Puts text at the right end, which the rest of the line then stops short of. */
void pen_right(struct pen *pen, enum ink ink, const char *text);

/* The columns that a text takes. */
int pen_measure(const char *text);

enum ink ink_of_percent(double percent);
