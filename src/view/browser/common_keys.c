#include "view/browser/page.h"
#include "view/header_text.h"

#define SAVED_FILE "top.data"

static bool is_live(const struct browser *browser)
{
	return browser->options.live;
}

static void list_bindings(GString *text, const struct binding *bindings,
			  const struct browser *browser)
{
	for (const struct binding *binding = bindings; binding->label; binding++) {
		if (binding->help && binding_applies(binding, browser))
			g_string_append_printf(text, "  %-14s%s\n", binding->label, binding->help);
	}
}

static void show_keys(struct page *page, int key G_GNUC_UNUSED)
{
	GString *text = g_string_new(NULL);

	list_bindings(text, page->kind->bindings, page->browser);
	list_bindings(text, common_bindings, page->browser);
	text_page_open(page->browser, "Keys", text);
}

static void show_information(struct page *page, int key G_GNUC_UNUSED)
{
	struct browser *browser = page->browser;
	GString *text = g_string_new(NULL);
	const char *warning;
	scoped_out header;

	for (unsigned i = 0; (warning = notices_text(browser->notices, i)); i++)
		g_string_append_printf(text, "Warning: %s\n\n", warning);
	out_init(&header, -1);
	if (browser->profile)
		header_print(&header, browser->profile->meta);
	g_string_append_len(text, header.data, (gssize)header.used);
	text_page_open(browser, "Warnings, machine and events", text);
}

static void toggle_pause(struct page *page, int key G_GNUC_UNUSED)
{
	page->browser->paused ^= true;
}

static void zero_counts(struct page *page, int key)
{
	struct browser *browser = page->browser;

	if (key == 'z')
		browser->options.live->zeroing ^= true;
	if (key == 'z' && !browser->options.live->zeroing)
		return;
	browser->paused = false;
	browser->request = BROWSER_ZERO;
}

static void save_as(struct page *page, const char *answer)
{
	const struct browser *browser = page->browser;
	const struct browser_live *live = browser->options.live;
	const char *path = *answer ? answer : SAVED_FILE;
	g_autoptr(GError) error = NULL;

	if (!browser->profile)
		page_say(page, "Not saved: there are no samples yet");
	else if (live->save(live->context, browser->profile, path, &error))
		page_say(page, "Saved; jitlens report -i %s opens it", path);
	else
		page_say(page, "Not saved: %s", error->message);
}

static void ask_to_save(struct page *page, int key G_GNUC_UNUSED)
{
	prompt_open(&page->browser->prompt, "Save as (" SAVED_FILE ")", save_as);
}

static void go_back(struct page *page, int key G_GNUC_UNUSED)
{
	page_close(page);
}

static void quit(struct page *page, int key)
{
	struct browser *browser = page->browser;

	if (key == 'Q' || browser->pages->len <= browser->first_depth)
		browser->request = BROWSER_QUIT;
	else
		page_close(page);
}

const struct binding common_bindings[] = {
	{ { 'f' }, "f", "pause the screen, or go on", toggle_pause, is_live },
	{ { 'z', 'Z' },
	  "z  Z",
	  "zero the counts: at every refresh, or just once",
	  zero_counts,
	  is_live },
	{ { 'w' }, "w", "write the counts on the screen as a recording", ask_to_save, is_live },
	{ { 'i' }, "i", "show the warnings, the machine and the events", show_information },
	{ { 0 }, "Up  Down", "move; also PgUp, PgDn, Space, Home and End" },
	{ { 0 }, "Right  Left", "scroll long names sideways" },
	{ { PRESS_ESCAPE, PRESS_LEFT }, "Esc", NULL, go_back },
	{ { 'q', 'Q' }, "q  Q", "leave this page; quit at once", quit },
	{ { '?', 'h', PRESS_F1 }, "?  h  F1", "show these keys", show_keys },
	{ { 0 } },
};
