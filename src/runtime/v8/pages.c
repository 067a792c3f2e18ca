#include "runtime/v8/pages.h"

#include "process/maps.h"

#include <sys/mman.h>

enum {
	MOST_PAGES = 1 << 18
};

void page_walk_deinit(struct page_walk *walk)
{
	g_clear_pointer(&walk->pages, g_array_unref);
}

/* Older releases leave a page's header out of the executable mapping. */
void page_walk_begin(struct page_walk *walk, pid_t pid)
{
	g_autoptr(GArray) mappings = process_mappings(pid, NULL);

	page_walk_deinit(walk);
	*walk = (struct page_walk){ g_array_new(FALSE, FALSE, sizeof(uint64_t)) };
	for (guint i = 0; mappings && i < mappings->len; i++) {
		const struct process_mapping *mapping =
			&g_array_index(mappings, struct process_mapping, i);

		if (!(mapping->protection & PROT_EXEC) || !path_is_anonymous(mapping->path))
			continue;
		for (uint64_t start = mapping->start / V8_PAGE_SIZE * V8_PAGE_SIZE;
		     start < mapping->end && walk->pages->len < MOST_PAGES; start += V8_PAGE_SIZE)
			g_array_append_val(walk->pages, start);
	}
}

bool page_walk_continue(struct page_walk *walk, struct v8_heap *heap, const struct budget *budget,
			void (*found)(void *context, uint64_t start), void *context)
{
	while (walk->pages && walk->done < walk->pages->len) {
		struct v8_page page;
		struct v8_code code;

		if (!v8_page_at(heap, g_array_index(walk->pages, uint64_t, walk->done), &page))
			page.size = 0;
		for (uint64_t offset = CODE_ALIGNMENT; offset < page.size;
		     offset += CODE_ALIGNMENT) {
			if (!v8_code_at(heap, page.start + offset, &code))
				continue;
			found(context, code.start);
			offset += code.size / CODE_ALIGNMENT * CODE_ALIGNMENT;
		}
		walk->done += !remote_is_cut_off(heap->reader);
		if (budget_is_spent(budget))
			return false;
	}
	return true;
}
