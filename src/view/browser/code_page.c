#include "annotate/compilations.h"
#include "view/browser/code_lines.h"
#include "view/browser/page.h"

#include <inttypes.h>

struct code_page {
	struct page page;
	/*
	 * Its routine is of the page's profile. That is an earlier one than the browser's where the
	 * function has no samples now.
	 */
	struct subject subject;
	bool follows_patches;
	struct subjects *subjects;
	GArray *compilations; /* of struct subject */
	guint position;	      /* among them */
	struct code_lines lines;
	GError *problem;
	GArray *jumps; /* the addresses that the user came from */
	char *search;
};

static struct code_page *self_of(struct page *page)
{
	return (struct code_page *)page;
}

static const struct listing_row *selected(struct page *page)
{
	return page->scroll.count ? code_lines_row(&self_of(page)->lines, page->scroll.cursor)
				  : NULL;
}

static void go_to_address(struct page *page, uint64_t address)
{
	scroll_jump(&page->scroll, code_lines_find(&self_of(page)->lines, address));
}

/* Keeps the selection; a page that has none yet starts at the hottest instruction. */
static void make_lines(struct page *page)
{
	struct code_page *self = self_of(page);
	const struct browser_options *options = &page->browser->options;
	bool had_lines = selected(page);
	bool on_source = had_lines && self->lines.lines[page->scroll.cursor].is_source;
	uint64_t address = had_lines ? selected(page)->address : 0;

	g_clear_error(&self->problem);
	code_lines_set(&self->lines,
		       subject_listing(&self->subject, page->profile->resolver, options->machine,
				       options->listing.syntax, &self->problem),
		       !options->listing.no_source, page->browser->full_addresses);
	page->scroll.count = self->lines.count;
	if (!self->lines.count) {
		g_prefix_error(&self->problem, "There are no instructions to show: ");
	} else if (had_lines) {
		scroll_follow(&page->scroll, code_lines_find(&self->lines, address) -
						     (on_source && !options->listing.no_source));
	} else {
		page->scroll.top = 0;
		scroll_jump(&page->scroll, code_lines_next_hot(&self->lines, -1, 1));
	}
}

static void update(struct page *page)
{
	struct code_page *self = self_of(page);
	const struct browser *browser = page->browser;
	struct filter_focus focus = browser->focus;

	focus.any_routine = true;
	filter_set_focus(browser->options.table.filter, &focus);
	g_clear_pointer(&self->compilations, g_array_unref);
	g_clear_pointer(&self->subjects, subjects_destroy);
	self->subjects = subjects_create(browser->profile, browser->options.table.filter);
	self->compilations = compilations_of(self->subjects, browser->event, self->subject.routine,
					     self->follows_patches, &self->position);
	self->subject = g_array_index(self->compilations, struct subject, self->position);
	if (self->subject.hit_count)
		page->profile = browser->profile;
	make_lines(page);
}

static void draw_heading(struct page *page, struct pen *title, struct pen *subtitle)
{
	const struct code_page *self = self_of(page);
	const struct browser *browser = page->browser;
	struct routine *routine = self->subject.routine;

	pen_text(title, INK_STRONG, routine_symbol(routine));
	pen_printf(subtitle, INK_STRONG, "%6.2f%% of all",
		   weight_percent(self->subject.weight.period,
				  browser->profile->totals[browser->event].period));
	pen_printf(subtitle, INK_PLAIN, ", %" PRIu64 " samples, ", self->subject.weight.samples);
	if (routine_tier(routine))
		pen_printf(subtitle, INK_GENERATED, "%s, ", routine_tier(routine));
	pen_printf(subtitle, INK_PLAIN, "%u bytes", routine_size(routine));
	if (self->compilations->len > 1)
		pen_printf(subtitle, INK_STRONG, ", compilation %u of %u", self->position + 1,
			   self->compilations->len);
	if (routine->body && routine->body->version > 1)
		pen_text(subtitle, INK_PLAIN, ", patched");
	if (routine->body && routine->body->bytes_state == BYTES_PARTIAL)
		pen_text(subtitle, INK_STRONG, ", partly caught");
	if (browser->focus.one_thread)
		pen_printf(subtitle, INK_STRONG, ", thread %d", browser->focus.tid);
	if (!routine->body)
		pen_printf(subtitle, INK_PLAIN, ", in %s", routine->dso->name);
}

static void draw_line(struct page *page, int index, struct pen *pen)
{
	code_lines_draw(&self_of(page)->lines, index, &page->browser->options.listing,
			page->scroll.shift, pen);
}

static const char *excuse(const struct page *page)
{
	const GError *problem = ((const struct code_page *)page)->problem;

	return problem ? problem->message : "The function is empty.";
}

static void release(struct page *page)
{
	struct code_page *self = self_of(page);

	code_lines_set(&self->lines, NULL, false, false);
	g_clear_pointer(&self->compilations, g_array_unref);
	g_clear_pointer(&self->subjects, subjects_destroy);
	g_clear_error(&self->problem);
	g_array_unref(self->jumps);
	g_free(self->search);
}

static void go_to_hot(struct page *page, int key)
{
	int line = code_lines_next_hot(&self_of(page)->lines, key == 'H' ? -1 : page->scroll.cursor,
				       key == PRESS_BACK_TAB ? -1 : 1);

	if (line < 0)
		page_say(page, "No instruction here has samples");
	else
		scroll_jump(&page->scroll, line);
}

static void follow_out(struct page *page, uint64_t address)
{
	struct frame target =
		routine_target(page->profile->resolver, self_of(page)->subject.routine, address);

	if (!target.routine) {
		page_say(page, "No known function is at %#" PRIx64, address);
		return;
	}

	struct page *callee = code_page_open(page->browser, page->profile, target.routine);

	if (target.offset)
		go_to_address(callee, routine_address(target.routine) + target.offset);
}

static void follow(struct page *page, int key G_GNUC_UNUSED)
{
	struct code_page *self = self_of(page);
	const struct listing_row *row = selected(page);

	if (!row)
		return;
	if (row->target_row != NO_ROW) {
		g_array_append_val(self->jumps, row->address);
		go_to_address(page, row->target);
	} else if (row->target || row->constant) {
		follow_out(page, row->target ? row->target : row->constant);
	} else if (row->flow == FLOW_CALL || row->flow == FLOW_JUMP) {
		page_say(page, "Where this leads is decided as it runs");
	} else if (row->flow == FLOW_RETURN) {
		page_close(page);
	} else {
		page_say(page, "This is neither a call nor a jump");
	}
}

static void go_back(struct page *page, int key G_GNUC_UNUSED)
{
	GArray *jumps = self_of(page)->jumps;

	if (!jumps->len) {
		page_close(page);
		return;
	}
	go_to_address(page, g_array_index(jumps, uint64_t, jumps->len - 1));
	g_array_set_size(jumps, jumps->len - 1);
}

static void step_compilation(struct page *page, int key)
{
	struct code_page *self = self_of(page);
	guint count = self->compilations->len;

	if (count == 1) {
		page_say(page, "No other compilation of this function has samples");
		return;
	}
	self->position = (self->position + (key == 'c' ? 1 : count - 1)) % count;
	self->subject = g_array_index(self->compilations, struct subject, self->position);
	self->follows_patches = false;
	g_array_set_size(self->jumps, 0);
	page->profile = page->browser->profile;
	page->scroll.count = 0;
	page->stale = true;
}

static void change_style(struct page *page, int key)
{
	struct browser *browser = page->browser;
	struct listing_style *style = &browser->options.listing;

	if (key == 'M')
		style->syntax = style->syntax == SYNTAX_ATT ? SYNTAX_INTEL : SYNTAX_ATT;
	if (key == 't')
		style->measure = (style->measure + 1) % MEASURE_NONE;
	style->no_source ^= key == 's';
	style->raw_bytes ^= key == 'x';
	browser->full_addresses ^= key == 'o';
	for (guint i = 0; i < browser->pages->len; i++) {
		struct page *other = browser->pages->pdata[i];

		other->stale |= other->kind == page->kind;
	}
}

static void search_on(struct page *page, int key G_GNUC_UNUSED)
{
	struct code_page *self = self_of(page);
	int line = self->search ? code_lines_search(&self->lines, page->scroll.cursor, self->search)
				: -1;

	if (line >= 0)
		scroll_jump(&page->scroll, line);
	else if (self->search)
		page_say(page, "'%s' is not in this function", self->search);
}

static void search_for(struct page *page, const char *answer)
{
	if (*answer) {
		g_free(self_of(page)->search);
		self_of(page)->search = g_strdup(answer);
	}
	search_on(page, 0);
}

static void ask_for_search(struct page *page, int key G_GNUC_UNUSED)
{
	prompt_open(&page->browser->prompt, "Find", search_for);
}

static const struct page_kind code_kind = {
	.bindings =
		(const struct binding[]){
			{ { 'H' }, "H", "go to the hottest instruction", go_to_hot },
			{ { PRESS_TAB, PRESS_BACK_TAB },
			  "Tab",
			  "go to the next hottest; with Shift, the other way",
			  go_to_hot },
			{ { PRESS_ENTER }, "Enter", "follow a call or a jump", follow },
			{ { PRESS_ESCAPE, PRESS_LEFT, PRESS_BACKSPACE },
			  "Esc  Left",
			  "go back",
			  go_back },
			{ { 'c', 'C' },
			  "c  C",
			  "show the function's next compilation; the one before",
			  step_compilation },
			{ { 'M' }, "M", "switch between AT&T and Intel syntax", change_style },
			{ { 's' }, "s", "show or hide source lines", change_style },
			{ { 'o', 'x' },
			  "o  x",
			  "show or hide whole addresses; the instructions' bytes",
			  change_style },
			{ { 't' }, "t", "show shares, samples or event counts", change_style },
			{ { '/' }, "/", "find a text", ask_for_search },
			{ { 'n' }, "n", "find it again", search_on },
			{ { 0 } },
		},
	.hints = "H hottest  Enter follow  Esc back  c compilations  M syntax  / find",
	.update = update,
	.draw_heading = draw_heading,
	.draw_line = draw_line,
	.excuse = excuse,
	.release = release,
};

/* To the hottest of its instructions. */
static void go_to_inlined(struct page *page, const char *name)
{
	const struct listing *listing = self_of(page)->lines.listing;
	const struct listing_row *hottest = NULL;

	for (size_t i = 0; listing && i < listing->count; i++) {
		const struct listing_row *row = &listing->rows[i];

		if (g_strcmp0(row->inlined, name) == 0 &&
		    (!hottest || row->weight.period > hottest->weight.period))
			hottest = row;
	}
	if (hottest)
		go_to_address(page, hottest->address);
	page_say(page, "%s is inlined here", name);
}

struct page *code_page_open(struct browser *browser, const struct profile *profile,
			    struct routine *routine)
{
	struct code_page *self = page_open(browser, &code_kind, sizeof(*self));

	self->page.profile = profile;
	self->subject.routine = routine->host;
	self->follows_patches = true;
	self->jumps = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	page_freshen(&self->page);
	if (routine->inlined)
		go_to_inlined(&self->page, routine->inlined);
	return &self->page;
}
