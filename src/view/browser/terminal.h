/* Takes the terminal for a full-screen view, reads its keys, and gives it back whatever happens. */
#pragma once

#include "base/error.h"
#include "base/scoped.h"

#include <stdint.h>

/* A key is a Unicode character, or one of these. */
enum {
	PRESS_NONE = 0,
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 0x1b,
	PRESS_UP = 0x110000,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACK_TAB,
	PRESS_BACKSPACE,
	PRESS_F1,
	PRESS_RESIZE,
	PRESS_HANG_UP,
};

struct terminal;

/*
 * NULL unless standard output is a terminal that can show a full screen. It sets the locale's
 * character type, so call it before starting threads. There can be only one.
 */
struct terminal *terminal_create(void);
void terminal_destroy(struct terminal *terminal);
DEFINE_SCOPED(terminal, terminal_destroy)

/* Between these two, pens draw on it, and a fatal signal restores it first. */
bool terminal_enter(struct terminal *terminal, GError **error);
void terminal_leave(struct terminal *terminal);

/* Gives PRESS_NONE at the deadline, or once `fd` is readable. They may be TIME_NEVER and -1. */
int terminal_read_key(struct terminal *terminal, int fd, uint64_t deadline);
