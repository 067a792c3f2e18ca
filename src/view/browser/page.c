#include "view/browser/page.h"

enum {
	/* The title, the line below it, and the status line. */
	FRAME_HEIGHT = 3
};

void *page_open(struct browser *browser, const struct page_kind *kind, size_t size)
{
	struct page *page = g_malloc0(size);

	page->kind = kind;
	page->browser = browser;
	page->stale = true;
	g_ptr_array_add(browser->pages, page);
	return page;
}

void page_freshen(struct page *page)
{
	page->scroll.height = MAX(page->browser->size.height - FRAME_HEIGHT, 1);
	if (page->stale)
		page->kind->update(page);
	page->stale = false;
	scroll_settle(&page->scroll);
}

void page_close(struct page *page)
{
	if (page->browser->pages->len > 1)
		g_ptr_array_remove(page->browser->pages, page);
}

void page_say(struct page *page, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_free(page->browser->message);
	page->browser->message = g_strdup_vprintf(format, args);
	va_end(args);
}
