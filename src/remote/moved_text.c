#include "remote/moved_text.h"

#include "process/status.h"
#include "remote/mapped_elf.h"
#include "remote/memory.h"

#include <sys/mman.h>

enum {
	PAGE = 4096,
	PIECE = 64 * PAGE,
};

static void add_page(GArray *same, guint first, const struct process_mapping *text,
		     uint64_t address)
{
	struct process_mapping *last =
		same->len > first ? &g_array_index(same, struct process_mapping, same->len - 1)
				  : NULL;
	struct process_mapping page = *text;

	page.start = address;
	page.end = address + PAGE;
	page.offset += address - text->start;
	if (last && last->end == address)
		last->end = page.end;
	else
		g_array_append_val(same, page);
}

bool moved_text_compare(pid_t pid, struct elf_image *image, struct process_mapping *text,
			uint64_t deadline, GArray *same)
{
	const struct elf_file *file = elf_image_file(image);
	g_autofree uint8_t *memory = g_malloc(PIECE), *disk = g_malloc(PIECE);
	pid_t reader = process_living_thread(pid);
	guint first = same->len;
	bool matches = true;

	while (text->start < text->end && text->offset < file->size) {
		size_t piece = MIN(MIN(text->end - text->start, file->size - text->offset), PIECE);

		if (clock_now() >= deadline)
			return matches;
		if (!process_read(reader, text->start, memory, piece, NULL) ||
		    !elf_file_read(file, text->offset, disk, piece)) {
			matches = false;
			break;
		}
		for (size_t at = 0; at < piece; at += PAGE) {
			if (memcmp(memory + at, disk + at, MIN(piece - at, PAGE)) == 0)
				add_page(same, first, text, text->start + at);
			else
				matches = false;
		}
		text->start += piece;
		text->offset += piece;
	}
	text->start = text->end;
	return matches;
}

static bool is_anonymous_code(const struct process_mapping *mapping)
{
	return mapping->protection & PROT_EXEC && path_is_anonymous(mapping->path);
}

/* Tries the file that `neighbour` maps: the memory must lie where one of its segments belongs. */
static void compare_with_file(const struct process_handle *handle,
			      const struct process_mapping *memory,
			      const struct process_mapping *neighbour, uint64_t deadline,
			      GArray *same)
{
	if (clock_now() >= deadline)
		return;

	uint64_t bias;
	scoped(elf_image) image = *neighbour->path == '/' && !path_is_anonymous(neighbour->path)
					  ? mapped_elf_open(handle, neighbour, &bias, NULL)
					  : NULL;
	size_t count = 0;
	const struct elf_segment *segments = image ? elf_image_segments(image, &count) : NULL;

	for (const struct elf_segment *segment = segments; count--; segment++) {
		uint64_t start = segment->address + bias;
		struct process_mapping text = *neighbour;

		text.start = MAX(memory->start, start / PAGE * PAGE);
		text.end = MIN(memory->end, (start + segment->size + PAGE - 1) / PAGE * PAGE);
		text.offset = segment->offset + (text.start - start);
		text.protection = memory->protection;
		if (segment->executable && text.start < text.end)
			moved_text_compare(handle->pid, image, &text, deadline, same);
	}
}

static void add_rest(GArray *restored, const struct process_mapping *memory, uint64_t start,
		     uint64_t end)
{
	struct process_mapping rest = *memory;

	rest.start = start;
	rest.end = end;
	if (start < end)
		g_array_append_val(restored, rest);
}

/* The rest of the file is still mapped, before the moved part or after it. */
GArray *moved_text_restore_by(const struct process_handle *handle, const GArray *mappings,
			      uint64_t deadline)
{
	const struct process_mapping *all = (const struct process_mapping *)mappings->data;
	GArray *restored = g_array_new(FALSE, FALSE, sizeof(struct process_mapping));
	g_autoptr(GArray) same = g_array_new(FALSE, FALSE, sizeof(struct process_mapping));

	for (guint i = 0, before = 0, after = 0; i < mappings->len; i++) {
		uint64_t reached = all[i].start;

		g_array_set_size(same, 0);
		before = is_anonymous_code(&all[i]) ? before : i;
		while (after < i || (after + 1 < mappings->len && is_anonymous_code(&all[after])))
			after++;
		if (is_anonymous_code(&all[i]))
			compare_with_file(handle, &all[i], &all[before], deadline, same);
		if (is_anonymous_code(&all[i]) && !same->len)
			compare_with_file(handle, &all[i], &all[after], deadline, same);
		for (guint k = 0; k < same->len; k++) {
			const struct process_mapping *part =
				&g_array_index(same, struct process_mapping, k);

			add_rest(restored, &all[i], reached, part->start);
			g_array_append_vals(restored, part, 1);
			reached = part->end;
		}
		add_rest(restored, &all[i], reached, all[i].end);
	}
	return restored;
}

GArray *moved_text_restore(const struct process_handle *handle, const GArray *mappings)
{
	return moved_text_restore_by(handle, mappings, clock_now() + MOVED_TEXT_TIME);
}
