#include "view/browser/pen.h"

#include "base/out.h"
#include "base/text.h"

#include <curses.h>
#include <langinfo.h>
#include <wchar.h>

struct screen_size screen_begin(void)
{
	erase();
	return (struct screen_size){ COLS, LINES };
}

void screen_finish(const struct pen *caret)
{
	curs_set(caret != NULL);
	move(caret ? caret->y : LINES - 1, caret ? MIN(caret->x, COLS - 1) : 0);
	refresh();
}

bool screen_is_unicode(void)
{
	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

struct pen pen_at(int y, bool inverted)
{
	attrset(A_NORMAL);
	if (inverted)
		mvhline(y, 0, ' ' | A_REVERSE, COLS);
	return (struct pen){ y, 0, COLS, inverted };
}

/* Each colour pair has the number of its colour. Without colours, heat still shows as bold. */
static void dip(const struct pen *pen, enum ink ink)
{
	static const struct {
		attr_t attributes;
		short colour;
	} inks[] = {
		[INK_STRONG] = { A_BOLD },
		[INK_FAINT] = { A_DIM },
		[INK_HOT] = { A_BOLD, COLOR_RED },
		[INK_WARM] = { A_NORMAL, COLOR_GREEN },
		[INK_SOURCE] = { A_NORMAL, COLOR_CYAN },
		[INK_GENERATED] = { A_NORMAL, COLOR_YELLOW },
	};

	if (pen->inverted)
		attrset(A_REVERSE | (inks[ink].attributes & A_BOLD));
	else
		attrset(inks[ink].attributes | (COLORS ? COLOR_PAIR(inks[ink].colour) : 0));
}

/* Beyond what text_escape() does, it escapes the characters that the locale cannot show. */
static GArray *characters_of(const char *text)
{
	g_autofree char *safe = text_escape(text);
	GArray *characters = g_array_new(TRUE, FALSE, sizeof(wchar_t));

	for (const char *at = safe, *next; *at; at = next) {
		wchar_t character = (wchar_t)g_utf8_get_char(at), escape[5];

		next = g_utf8_next_char(at);
		if (wcwidth(character) >= 0) {
			g_array_append_val(characters, character);
			continue;
		}
		for (; at < next; at++) {
			swprintf(escape, G_N_ELEMENTS(escape), L"\\x%02x", (unsigned char)*at);
			g_array_append_vals(characters, escape, 4);
		}
	}
	return characters;
}

int pen_measure(const char *text)
{
	g_autoptr(GArray) characters = characters_of(text);

	return wcswidth((const wchar_t *)characters->data, characters->len);
}

static void put(struct pen *pen, const wchar_t *characters, size_t count)
{
	mvaddnwstr(pen->y, pen->x, characters, (int)count);
	pen->x += wcswidth(characters, count);
}

static void draw(struct pen *pen, enum ink ink, const char *text, int shift)
{
	g_autoptr(GArray) characters = characters_of(text);
	const wchar_t *start = (const wchar_t *)characters->data;
	const wchar_t *mark = screen_is_unicode() ? L"…" : L"~";
	size_t count = 0;

	if (pen->x >= pen->end || !*start)
		return;
	dip(pen, ink);
	if (shift)
		put(pen, mark, 1);
	/* An accent with no letter of its own would join whatever stands before it. */
	for (int left = shift ? shift + 1 : 0; *start && (left > 0 || !wcwidth(*start)); start++)
		left -= wcwidth(*start);

	bool fits = wcswidth(start, characters->len) <= pen->end - pen->x;

	for (int room = pen->end - pen->x - !fits; start[count] && wcwidth(start[count]) <= room;)
		room -= wcwidth(start[count++]);
	put(pen, start, count);
	if (!fits && pen->x < pen->end)
		put(pen, mark, 1);
}

void pen_text(struct pen *pen, enum ink ink, const char *text)
{
	draw(pen, ink, text, 0);
}

void pen_printf(struct pen *pen, enum ink ink, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	g_autofree char *text = g_strdup_vprintf(format, args);

	va_end(args);
	draw(pen, ink, text, 0);
}

void pen_cell(struct pen *pen, enum ink ink, const char *text, int width, int shift)
{
	struct pen cell = *pen;

	cell.end = MIN(pen->end, pen->x + width);
	draw(&cell, ink, text, shift);
	pen->x += width;
}

void pen_right(struct pen *pen, enum ink ink, const char *text)
{
	struct pen right = *pen;

	right.x = MAX(pen->x, pen->end - pen_measure(text));
	pen->end = right.x - 1;
	draw(&right, ink, text, 0);
}

enum ink ink_of_percent(double percent)
{
	enum colour colour = colour_of_percent(percent);

	return colour == COLOUR_RED ? INK_HOT : colour == COLOUR_GREEN ? INK_WARM : INK_PLAIN;
}
