#include "record/copier.h"

#include "disasm/disasm.h"
#include "machine/notes.h"
#include "remote/memory.h"

/* Of a larger body, such as a block of stubs, only the surroundings of samples are copied. */
enum {
	LARGEST_WHOLE_BODY = 1 << 20
};

struct page {
	uint64_t last_look;
	uint64_t last_entry;
	uint64_t last_change;
	uint8_t bytes[CODE_PAGE_SIZE];
};

struct copier {
	const struct process *process;
	struct remote_reader *reader;
	struct notices *notices;
	struct intmap pages;
	size_t pages_kept;
	struct intmap known_bodies; /* by sighting */
	GByteArray *runs;
	bool refused;
};

struct copier *copier_create(const struct process *process, struct remote_reader *reader,
			     struct notices *notices)
{
	struct copier *copier = g_new0(struct copier, 1);

	copier->process = process;
	copier->reader = reader;
	copier->notices = notices;
	copier->runs = g_byte_array_new();
	return copier;
}

void copier_destroy(struct copier *copier)
{
	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&copier->pages, slot));)
		g_free(slot->pointer);
	intmap_deinit(&copier->pages);
	intmap_deinit(&copier->known_bodies);
	g_byte_array_unref(copier->runs);
	g_free(copier);
}

static bool read_page(struct copier *copier, uint64_t address, uint8_t *bytes)
{
	if (remote_read(copier->reader, address, bytes, CODE_PAGE_SIZE))
		return true;
	if (errno == EPERM || errno == ENOSYS) {
		copier->refused = true;
		notice_once(
			copier->notices, "unreadable memory",
			"may not read the memory of process %d, so its generated code is named but cannot be annotated: %s",
			copier->process->pid, process_read_cure());
	}
	return false;
}

static void add_entry(struct copier *copier, const struct copier_round *round, uint64_t address,
		      struct page *page, const uint8_t *bytes)
{
	page_runs_pack(g_byte_array_set_size(copier->runs, 0), page->bytes, bytes);
	note_pack_copy(round->entries,
		       &(struct page_copy){ address, round->time, page->last_look,
					    copier->runs->data, copier->runs->len });
	page->last_entry = round->time;
	if (!copier->runs->len)
		return;
	memcpy(page->bytes, bytes, CODE_PAGE_SIZE);
	page->last_change = round->time;
	if (round->calls)
		disasm_guess_targets(disasm_native_machine(), bytes, CODE_PAGE_SIZE, address,
				     round->calls, round->context);
}

/*
 * A page that has not changed is not written to the recording again, unless `always` is set. That
 * is for a body's first sample: a reader can trust a body's bytes only if they were seen during its
 * life.
 */
static const struct page *look_at_page(struct copier *copier, const struct copier_round *round,
				       uint64_t address, bool always)
{
	struct page *page = intmap_pointer(&copier->pages, address);
	uint8_t bytes[CODE_PAGE_SIZE];

	if (page && page->last_look >= round->time) {
		if (always && page->last_entry < round->time) {
			page->last_look = page->last_entry;
			add_entry(copier, round, address, page, page->bytes);
			page->last_look = round->time;
		}
		return page;
	}
	if (copier->refused || !read_page(copier, address, bytes))
		return NULL;
	if (!page)
		intmap_claim(&copier->pages, address)->pointer = page = g_new0(struct page, 1);
	if (always || !page->last_look || memcmp(page->bytes, bytes, CODE_PAGE_SIZE) != 0)
		add_entry(copier, round, address, page, bytes);
	page->last_look = round->time;
	return page;
}

static uint64_t page_start(uint64_t address)
{
	return address - address % CODE_PAGE_SIZE;
}

void copier_look(struct copier *copier, const struct copier_round *round, uint64_t address)
{
	const struct sighting *body =
		timeline_sighting(copier->process->timeline, address, round->time);
	bool first = body && !intmap_get(&copier->known_bodies, (uintptr_t)body);
	const struct page *page = look_at_page(copier, round, page_start(address), first);
	bool whole = body && body->size <= LARGEST_WHOLE_BODY;

	if (!page || (!first && page->last_change != round->time))
		return;
	if (first)
		intmap_claim(&copier->known_bodies, (uintptr_t)body)->value = true;

	/* Where the end of the code is unknown, it may well run into the next page. */
	uint64_t start = whole ? body->address : address - CODE_PAGE_SIZE;
	uint64_t end = whole ? body->address + body->size : address + CODE_PAGE_SIZE + 1;

	for (uint64_t at = page_start(start); at < end; at += CODE_PAGE_SIZE) {
		if (address_space_find(&copier->process->space, at))
			look_at_page(copier, round, at, first);
	}
	if (first && remote_is_cut_off(copier->reader))
		intmap_remove(&copier->known_bodies, (uintptr_t)body);
}

bool copier_has_grown(const struct copier *copier)
{
	enum {
		FEW_PAGES = 64
	};

	return copier->pages.count > 2 * copier->pages_kept + FEW_PAGES;
}

void copier_forget(struct copier *copier, const struct copier_round *round)
{
	static const uint8_t zeros[CODE_PAGE_SIZE];
	struct intmap kept = { 0 };

	for (struct intmap_slot *slot = NULL; (slot = intmap_next(&copier->pages, slot));) {
		if (address_space_find(&copier->process->space, slot->key)) {
			intmap_claim(&kept, slot->key)->pointer = slot->pointer;
			continue;
		}
		add_entry(copier, round, slot->key, slot->pointer, zeros);
		g_free(slot->pointer);
	}
	intmap_deinit(&copier->pages);
	intmap_deinit(&copier->known_bodies);
	copier->pages = kept;
	copier->pages_kept = kept.count;
}
