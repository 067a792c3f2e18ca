#include "view/browser/page.h"
#include "view/browser/wrap.h"

struct text_page {
	struct page page;
	const char *title;
	GString *text;
	GPtrArray *lines;
	int width; /* that they were wrapped to */
};

static void update(struct page *page)
{
	struct text_page *self = (struct text_page *)page;

	g_clear_pointer(&self->lines, g_ptr_array_unref);
	self->width = page->browser->size.width;
	self->lines = wrap_text(self->text->str, self->width);
	page->scroll.count = (int)self->lines->len;
}

static void draw_heading(struct page *page, struct pen *title, struct pen *subtitle G_GNUC_UNUSED)
{
	struct text_page *self = (struct text_page *)page;

	page->stale = self->width != page->browser->size.width;
	page_freshen(page);
	if (page->scroll.top + page->scroll.height < page->scroll.count)
		pen_right(title, INK_PLAIN, "[more below]");
	pen_text(title, INK_STRONG, self->title);
}

static void draw_line(struct page *page, int index, struct pen *pen)
{
	pen_text(pen, INK_PLAIN, ((struct text_page *)page)->lines->pdata[index]);
}

static void release(struct page *page)
{
	struct text_page *self = (struct text_page *)page;

	g_clear_pointer(&self->lines, g_ptr_array_unref);
	g_string_free(self->text, TRUE);
}

static void close_text(struct page *page, int key G_GNUC_UNUSED)
{
	page_close(page);
}

static const struct page_kind text_kind = {
	.bindings =
		(const struct binding[]){
			{ { 'q', 'i', PRESS_ENTER }, "", NULL, close_text },
			{ { '?', 'h', PRESS_F1 }, "", NULL, close_text },
			{ { 0 } },
		},
	.hints = "Esc back",
	.update = update,
	.draw_heading = draw_heading,
	.draw_line = draw_line,
	.release = release,
};

void text_page_open(struct browser *browser, const char *title, GString *text)
{
	struct text_page *self = page_open(browser, &text_kind, sizeof(*self));

	self->title = title;
	self->text = text;
	self->page.scroll.no_cursor = true;
}
