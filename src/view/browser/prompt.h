/* A question on the status line. The page behind it goes on changing while the user types. */
#pragma once

#include "view/browser/pen.h"

struct page;

typedef void answer_handler(struct page *page, const char *answer);

/* A zeroed struct asks nothing. */
struct prompt {
	const char *question;
	GString *answer; /* NULL unless it is open */
	answer_handler *handler;
};

void prompt_open(struct prompt *prompt, const char *question, answer_handler *handler);
void prompt_close(struct prompt *prompt);

/* Enter gives the answer to the handler, with `page`. Esc takes the question back. */
void prompt_take_key(struct prompt *prompt, struct page *page, int key);

void prompt_draw(const struct prompt *prompt, struct pen *pen);
