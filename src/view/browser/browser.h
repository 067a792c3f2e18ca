/* The full-screen view of a profile: a table of functions, and the instructions of each. */
#pragma once

#include "annotate/subject.h"
#include "view/browser/terminal.h"
#include "view/listing_text.h"
#include "view/report_text.h"

/* What only a running target has. */
struct browser_live {
	bool zeroing; /* each refresh is to start from nothing; the user can change it */
	bool (*save)(void *context, const struct profile *profile, const char *path,
		     GError **error);
	void *context;
};

struct browser_options {
	struct table_options table; /* with a filter, whose focus the browser sets */
	struct report_style style;
	struct listing_style listing;
	unsigned machine;	   /* for code that does not say what it is for */
	struct browser_live *live; /* NULL for a recording */
};

enum browser_request {
	BROWSER_NO_REQUEST,
	BROWSER_ZERO,
	BROWSER_QUIT,
};

struct browser;

/* Has the terminal until it is destroyed. The notices show in it, and are printed afterwards. */
struct browser *browser_create(struct terminal *terminal, const struct browser_options *options,
			       struct notices *notices, GError **error);
void browser_destroy(struct browser *browser);
DEFINE_SCOPED(browser, browser_destroy)

/* The profile must have hits, and last for as long as browser_needs() it. */
void browser_show(struct browser *browser, const struct profile *profile, uint64_t lost);
bool browser_needs(const struct browser *browser, const struct profile *profile);

/* Starts at a function of the profile, instead of the table. */
void browser_start_at(struct browser *browser, const struct subject *subject);

/* Draws and takes keys until the user has a request, or terminal_read_key() has waited enough. */
enum browser_request browser_run(struct browser *browser, int fd, uint64_t deadline);
