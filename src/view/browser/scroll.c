#include "view/browser/scroll.h"

#include "view/browser/terminal.h"

enum {
	SHIFT_STEP = 16
};

static int within(int value, int least, int most)
{
	return MAX(least, MIN(value, most));
}

void scroll_settle(struct scroll *scroll)
{
	scroll->cursor = within(scroll->cursor, 0, scroll->count - 1);
	if (!scroll->no_cursor)
		scroll->top =
			within(scroll->top, scroll->cursor - scroll->height + 1, scroll->cursor);
	scroll->top = within(scroll->top, 0, scroll->count - scroll->height);
}

static void move_by(struct scroll *scroll, int lines, bool with_page)
{
	scroll->cursor += lines;
	if (with_page || scroll->no_cursor)
		scroll->top += lines;
	scroll_settle(scroll);
}

bool scroll_by_key(struct scroll *scroll, int key)
{
	if (key == PRESS_UP || key == PRESS_DOWN)
		move_by(scroll, key == PRESS_UP ? -1 : 1, false);
	else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN || key == ' ')
		move_by(scroll, key == PRESS_PAGE_UP ? -scroll->height : scroll->height, true);
	else if (key == PRESS_HOME || key == PRESS_END)
		move_by(scroll, key == PRESS_HOME ? -scroll->count : scroll->count, true);
	else if (key == PRESS_RIGHT && !scroll->no_cursor)
		scroll->shift += SHIFT_STEP;
	else if (key == PRESS_LEFT && scroll->shift)
		scroll->shift -= SHIFT_STEP;
	else
		return false;
	return true;
}

void scroll_jump(struct scroll *scroll, int line)
{
	if (line < scroll->top || line >= scroll->top + scroll->height - 2)
		scroll->top = line - scroll->height / 2;
	scroll->cursor = line;
	scroll_settle(scroll);
}

void scroll_follow(struct scroll *scroll, int line)
{
	move_by(scroll, line - scroll->cursor, scroll->top > 0);
}
