#include "view/browser/prompt.h"

#include "view/browser/terminal.h"

#include <sys/ttydefaults.h>

void prompt_open(struct prompt *prompt, const char *question, answer_handler *handler)
{
	*prompt = (struct prompt){ question, g_string_new(NULL), handler };
}

void prompt_close(struct prompt *prompt)
{
	if (prompt->answer)
		g_string_free(g_steal_pointer(&prompt->answer), TRUE);
}

void prompt_take_key(struct prompt *prompt, struct page *page, int key)
{
	GString *answer = prompt->answer;

	if (key == PRESS_ENTER)
		prompt->handler(page, answer->str);
	if (key == PRESS_ENTER || key == PRESS_ESCAPE)
		prompt_close(prompt);
	else if (key == PRESS_BACKSPACE && answer->len)
		g_string_truncate(
			answer, (gsize)(g_utf8_prev_char(answer->str + answer->len) - answer->str));
	else if (key == CTRL('U'))
		g_string_truncate(answer, 0);
	else if (key >= ' ' && g_unichar_validate((gunichar)key))
		g_string_append_unichar(answer, (gunichar)key);
}

void prompt_draw(const struct prompt *prompt, struct pen *pen)
{
	pen_printf(pen, INK_STRONG, "%s: ", prompt->question);

	int room = MAX(pen->end - pen->x - 1, 0), width = pen_measure(prompt->answer->str);

	pen_cell(pen, INK_PLAIN, prompt->answer->str, MIN(width, room), MAX(width - room, 0));
}
