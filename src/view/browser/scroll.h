/* Which of a page's lines are on the screen, and which one is selected. */
#pragma once

#include <stdbool.h>

struct scroll {
	int count;
	int height;
	int top;
	int cursor;
	int shift;	/* columns to the right */
	bool no_cursor; /* the keys scroll the page, and no line is selected */
};

/* Gives false for a key that is not one for moving. */
bool scroll_by_key(struct scroll *scroll, int key);

/* Selects a line, and puts it in the middle unless it is on the screen. */
void scroll_jump(struct scroll *scroll, int line);

/* Selects a line, which takes the place on the screen of the one that was selected. */
void scroll_follow(struct scroll *scroll, int line);

/* Brings the other fields back into range after a change of `count` or `height`. */
void scroll_settle(struct scroll *scroll);
